/* From a piece's plan to ops. The same plan always gives the same ops, so a piece is lowered once
 * to measure it and again to emit it, and nothing the size of its code is kept in between. */
#pragma once
#include "dwarf/exceptions.h"
#include "rewrite/rewrite.h"

struct stub {
    uint64_t origin;
    uint64_t target;  /* if `label` is NO_INDEX */
    uint64_t counter; /* or 0 */
    uint32_t label;
    uint8_t live_flags;
    bool has_marker;
    bool is_only_label; /* of code that a shortcut places */
    uint32_t *offset;   /* where to note its place; may be NULL */
};

struct shortcut_site {
    uint32_t block, first_label;
};

struct lowering {
    const struct rewrite *rw;
    const struct piece *piece;
    const struct graph *graph;
    bool has_addresses; /* without them, targets outside the piece are left as 0 */

    VECTOR(struct op) ops; /* then one more, which holds the final offset */
    /* A label is a block's index, or the number of blocks plus a stub's. */
    u32_vector op_of_label;
    VECTOR(struct stub) stubs; /* short stretches of added code, at the end of the piece */
    uint32_t counters, sites;  /* the next of each */

    VECTOR(struct shortcut_site) shortcut_sites;
    uint64_t return_to; /* for the ops that are added next */

    struct exception_table exceptions; /* the original's; no sites if there is none */
    bool has_exceptions;
    struct table pad_labels;
    struct table exit_labels; /* of the stubs through which branches leave, by origin */
};

void lower_piece(struct lowering *l, const struct rewrite *rw, const struct piece *piece,
                 bool has_addresses);
void lowering_free(struct lowering *l);

/* The word that the block's copy calls through instead of its PLT stub, or 0. */
uint64_t bypassed_slot(const struct rewrite *rw, const struct piece *piece,
                       const struct block *block);

/* For the files that implement this. An op is valid until the next is added. */
struct op *add_op(struct lowering *l, enum op_kind kind, struct code original);
struct op *add_extra(struct lowering *l, enum op_kind kind, uint64_t origin, uint64_t target,
                     unsigned options);
void lower_instructions_of(struct lowering *l, const struct function *function,
                           const struct block *block, uint32_t start, uint32_t end);
/* In place of the block's last instruction. */
void lower_shortcut(struct lowering *l, uint32_t block);
void lower_shortcut_ends(struct lowering *l);

static inline uint32_t label_offset(const struct lowering *l, uint32_t label)
{
    return l->ops.items[l->op_of_label.items[label]].offset;
}

static inline uint32_t op_length(const struct op *op)
{
    return op[1].offset - op->offset;
}

static inline bool op_is_added(const struct op *op)
{
    return (op->options & OPTION_ADDED) != 0;
}
