/* Lowering: from the plan of an output fragment to ops. The same plan always gives the same ops, so
 * a fragment is lowered once to measure it and again to encode it, and no ops are kept in between.
 */
#pragma once
#include "dwarf/exceptions.h"
#include "rewrite/emit/emitter.h"

/* An edge, and the short block at the fragment's end that some edges need: for a counter, for a
 * landing pad, or for a branch that does not reach. */
struct edge_block {
    uint64_t origin;
    uint64_t target;  /* if `label` is NO_INDEX */
    uint64_t counter; /* or 0 */
    uint64_t branch;  /* the original instruction that the edge leaves, or 0 */
    uint32_t label;
    uint8_t live_flags;
    bool has_marker;
    bool is_only_label; /* reserves a label for inlined or promoted code */
    uint32_t *offset;   /* where measuring stores its offset; may be NULL */
};

/* A call or jump with code that is out of line, at the end of the fragment. */
struct site_labels {
    uint32_t block, first_label;
};

struct lowering {
    const struct emitter *e;
    const struct plan *plan;
    const struct binary *binary;
    const struct output_fragment *fragment;
    const struct planned_function *function;
    const struct cfg *cfg;
    bool has_addresses; /* without them, targets outside the fragment are 0 */

    VECTOR(struct op) ops; /* a sentinel follows, which holds the final offset */
    /* A label is the index of a plan block, or their number plus the index of an edge block. */
    u32_vector op_of_label;
    VECTOR(struct edge_block) edge_blocks;
    uint32_t counters, sites; /* the next of each */

    VECTOR(struct site_labels) planned_calls, planned_switches;
    /* For the ops that are added next. */
    uint64_t return_to;
    bool aligns_branches;
    size_t last_label; /* the index of the last op that has a label */

    struct exception_table exceptions; /* the original's; no sites if there is none */
    bool has_exceptions;
    struct table pad_labels;  /* by the landing pad's original address */
    struct table exit_labels; /* of the edge blocks through which branches leave, by origin */
};

void lower_fragment(struct lowering *l, const struct emitter *e,
                    const struct output_fragment *fragment, bool has_addresses);
void lowering_free(struct lowering *l);

/* ops.c. A pointer to an op is valid until the next is added. */
struct op *add_op(struct lowering *l, enum op_kind kind, struct code original);
struct op *add_inserted(struct lowering *l, enum op_kind kind, uint64_t origin, uint64_t target,
                        unsigned options);
/* With `aligns_branches`, pads for the `op_count` ops that are added next, which end in a branch.
 * add_op does that itself for a direct branch. */
void align_branch(struct lowering *l, uint64_t origin, uint32_t op_count);
/* Copies the block's instructions between those offsets. */
void add_instructions(struct lowering *l, const struct cfg *cfg, const struct block *block,
                      uint32_t start, uint32_t end);
/* The same up to the end of a block whose last instruction is a branch. */
void add_last_instructions(struct lowering *l, const struct block *block, uint32_t start);
/* `block` may be NO_BLOCK. */
struct edge_block edge_to_block(const struct lowering *l, uint64_t address, uint32_t block);
/* Each returns its first label. */
uint32_t add_edge_block(struct lowering *l, struct edge_block edge);
uint32_t reserve_labels(struct lowering *l, uint32_t count);
void aim(const struct lowering *l, struct op *op, struct edge_block at);
/* A branch of short reach leaves its fragment through an edge block, so that it stays untaken where
 * it was untaken. */
void aim_branch(struct lowering *l, struct op *op, struct edge_block at);

/* lower_calls.c. The first replaces the plan block's last instruction. */
void lower_planned_call(struct lowering *l, uint32_t block);
void lower_out_of_line_calls(struct lowering *l);

/* lower_tables.c. The first lowers the block at `position` from the offset `start` on. */
void lower_table_jump(struct lowering *l, uint32_t position, uint32_t start);
void lower_out_of_line_cases(struct lowering *l);

static inline uint64_t take_counter(struct lowering *l)
{
    return l->e->counting.counters + 8ULL * l->counters++;
}

static inline void place_label(struct lowering *l, uint32_t label)
{
    l->op_of_label.items[label] = (uint32_t)l->ops.count;
    l->last_label = l->ops.count;
}

/* The label that the next edge block gets. */
static inline uint32_t next_label(const struct lowering *l)
{
    return l->function->block_count + (uint32_t)l->edge_blocks.count;
}

static inline uint32_t label_offset(const struct lowering *l, uint32_t label)
{
    return l->ops.items[l->op_of_label.items[label]].offset;
}

static inline void resolve_label(const struct lowering *l, struct op *op)
{
    if (op->label != NO_INDEX)
        op->target = fragment_address(l->e, l->fragment) + label_offset(l, op->label);
}

static inline uint32_t op_length(const struct op *op)
{
    return op[1].offset - op->offset;
}

static inline bool op_is_inserted(const struct op *op)
{
    return (op->options & OPTION_INSERTED) != 0;
}
