/* A function's control-flow graph. It holds only the code that control is known to reach, and any
 * edge may lead out of it, to an address in the original code. */
#pragma once
#include "rewrite/program.h"

#define NO_BLOCK NO_INDEX

enum block_exit {
    EXIT_FALL,
    EXIT_JUMP,
    EXIT_BRANCH,
    EXIT_CALL,
    EXIT_INDIRECT_CALL,
    EXIT_SYSTEM_CALL,
    EXIT_TRAP,  /* a signal handler may go on after it */
    EXIT_TABLE, /* through a table that hone can copy */
    EXIT_INDIRECT_JUMP,
    EXIT_RETURN,
};

enum block_trait {
    BLOCK_ENTRY = 1,  /* may be called */
    BLOCK_JOINED = 2, /* another function jumps here */
    BLOCK_LANDING_PAD = 4,
    BLOCK_LABEL = 8,       /* an indirect jump may go to its original address */
    BLOCK_UNCERTAIN = 16,  /* might be data, unless it ran */
    BLOCK_HAS_MARKER = 32, /* starts with an INSN_MARKER */
    BLOCK_IN_COLD_PART = 64,
    BLOCK_SIGNS = 128, /* starts with an INSN_SIGN */
    BLOCK_ROOTS = BLOCK_ENTRY | BLOCK_JOINED | BLOCK_LANDING_PAD | BLOCK_LABEL,
};

struct block {
    uint64_t address;
    uint32_t size;
    uint32_t next;            /* the block at its end, if control can get there; else NO_BLOCK */
    uint32_t taken;           /* the target's block, or NO_BLOCK; for EXIT_TABLE, a dispatch */
    int32_t target_distance;  /* from its end */
    uint32_t target_fragment; /* where a call or a jump to another function goes, or NO_INDEX */
    uint32_t first_fixup;
    uint16_t insn_count; /* without the padding that a copy drops */
    uint8_t last_size;
    uint8_t exit;   /* enum block_exit */
    uint8_t traits; /* enum block_trait */
    uint8_t flags_read, flags_written, flags_live;
};

struct jump_table_entry {
    uint64_t address;
    uint32_t successor; /* in the table's `blocks`, or NO_INDEX */
};

struct jump_table {
    uint64_t address;
    uint64_t label;
    struct table_format format, new_format;
    uint32_t changed_registers;
    uint32_t count;
    struct jump_table_entry *entries;
    uint32_t *blocks; /* each once */
    bool *is_exposed; /* for each: the code there can see which address it was jumped to */
    uint32_t block_count;
    bool has_exposed;
};

struct dispatch {
    struct table_jump jump; /* with the table's own address */
    uint32_t block, table;
    bool needs_guard; /* nothing proves that the index stays below the table's count */
};

struct graph {
    struct block *blocks; /* by fragment and address, then one that holds only `first_fixup` */
    uint32_t *fixups;     /* offsets of the instructions that are not copied as they are */
    struct jump_table *tables;
    struct dispatch *dispatches;
    uint32_t block_count, first_cold_block, table_count, dispatch_count;
    /* An indirect jump may land on any instruction, so no patch may cover two. */
    bool is_opaque;
    /* Against the ABI, something reads the flags after it returns. */
    atomic_bool returns_flags;
};

/* Builds the graphs of the functions listed, or sets their reasons. Where one jumps into the middle
 * of another, that place becomes a block. */
void build_graphs(struct program *program, const u32_vector *functions);

void keep_functions_with_graphs(const struct program *program, u32_vector *functions);

/* Only adds the references of these functions to program->referenced. */
void collect_references(struct program *program, const u32_vector *functions);

/* Works out `flags_live` from the function alone. */
void find_live_flags(const struct program *program, const struct function *function,
                     struct graph *graph);
/* Adds what follows from calls and jumps between the functions. */
void share_live_flags(const struct program *program, const u32_vector *functions);
uint8_t flags_live_after(const struct program *program, const struct graph *graph,
                         const struct block *block, bool is_taken);

/* The last block that starts at or below `address`, if it holds it; else NO_BLOCK. */
uint32_t block_holding(const struct graph *graph, uint64_t address);

static inline uint32_t block_at(const struct graph *graph, uint64_t address)
{
    uint32_t index = graph->blocks[0].address == address ? 0 : block_holding(graph, address);
    return index != NO_BLOCK && graph->blocks[index].address == address ? index : NO_BLOCK;
}

static inline uint64_t block_end(const struct block *block)
{
    return block->address + block->size;
}

static inline uint64_t block_last(const struct block *block)
{
    return block_end(block) - block->last_size;
}

static inline uint64_t block_target(const struct block *block)
{
    return block_end(block) + (uint64_t)block->target_distance;
}

static inline bool block_jumps(const struct block *block)
{
    return block->exit == EXIT_JUMP || block->exit == EXIT_BRANCH;
}

static inline bool block_calls(const struct block *block)
{
    return block->exit == EXIT_CALL || block->exit == EXIT_INDIRECT_CALL ||
           block->exit == EXIT_SYSTEM_CALL;
}

static inline bool block_falls(const struct block *block)
{
    return block->exit != EXIT_JUMP && block->exit < EXIT_TABLE;
}

static inline unsigned block_part(const struct block *block)
{
    return (block->traits & BLOCK_IN_COLD_PART) != 0;
}

static inline struct code block_code(const struct program *program, const struct function *function,
                                     const struct block *block)
{
    const struct fragment *fragment = function_part(program, function, block_part(block));
    return (struct code){fragment->bytes + (block->address - fragment->address), block->address,
                         block->size};
}

static inline const struct jump_table *block_table(const struct graph *graph,
                                                   const struct block *block)
{
    return &graph->tables[graph->dispatches[block->taken].table];
}

/* Whether counting asks the runtime where it goes. An exposed entry leaves no room for a counter,
 * so a table that has one is not copied then, and all its targets are labels. */
static inline bool block_is_probed(const struct graph *graph, const struct block *block)
{
    return block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_INDIRECT_JUMP ||
           (block->exit == EXIT_TABLE && block_table(graph, block)->has_exposed);
}

/* The blocks that follow within the function, but for labels. They may be written to `pair`. */
static inline uint32_t block_successors(const struct graph *graph, const struct block *block,
                                        uint32_t pair[2], const uint32_t **successors)
{
    if (block->exit == EXIT_TABLE) {
        *successors = block_table(graph, block)->blocks;
        return block_table(graph, block)->block_count;
    }
    uint32_t count = 0;
    if (block->next != NO_BLOCK)
        pair[count++] = block->next;
    if (block->taken != NO_BLOCK)
        pair[count++] = block->taken;
    *successors = pair;
    return count;
}

/* What a profile says about a block. */
struct flow {
    uint64_t count;
    uint64_t next, taken;            /* `taken` also counts calls and indirect jumps */
    uint64_t arrivals;               /* by call, exception or a jump from another function */
    const struct shortcut *shortcut; /* for its call or indirect jump, or NULL */
    uint8_t extent;                  /* the least enum extent that includes it */
};
