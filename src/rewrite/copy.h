/* The plan for a function's copy: which blocks, in which order, in which pieces. */
#pragma once
#include "rewrite/graph.h"

enum placement_mark {
    PLACE_COUNT_BLOCK = 1,
    PLACE_COUNT_NEXT = 2,
    PLACE_COUNT_TAKEN = 4,
    PLACE_CHECK_FORK = 8,   /* after its call */
    PLACE_ALIGN = 16,       /* the top of a hot loop */
    PLACE_PREFER_NEXT = 32, /* if neither successor follows, the branch goes to `next` */
    PLACE_REPEAT = 64, /* of a block that is elsewhere in the piece too; nothing branches here */
};

struct placement {
    uint32_t block;
    uint8_t marks;
};

enum tier { TIER_HOT, TIER_WARM, TIER_COLD, TIER_COUNT };

enum { PIECE_LIMIT = 2 * TIER_COUNT, NOT_COPIED = 0xff };

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Contiguous new code, with one symbol and one unwind record. */
struct piece {
    struct function *function;
    const struct placement *placements;
    uint32_t placement_count;
    uint8_t part; /* the fragment whose name and exception table it takes */
    uint8_t tier;
    uint16_t alignment;
    uint32_t first_counter, first_site;

    /* From measuring. */
    uint64_t address;
    uint32_t size;
    uint8_t *forms; /* of its ops */
    uint32_t exit_stubs;
    uint32_t sensitive_count;
    uint32_t *sensitive_offsets; /* of the ops that avoid the end of a page */
    uint64_t detours; /* jumps that the profiled runs would take because a branch does not reach */

    /* From emitting. */
    struct bytes unwind_program, exception_table, runs;
    const uint32_t *type_pointers; /* in the exception table */
    uint32_t type_pointer_count;
};

struct copy {
    struct piece *pieces;
    uint32_t piece_count;
    uint8_t *piece_of; /* for each block; may be NOT_COPIED */
    uint32_t *offsets; /* of each block in its piece */
    /* Of each table's copy, or 0 without one. When counting, each dispatch has its own table, whose
     * entries lead to stubs. */
    uint64_t *table_addresses;
    uint32_t **stub_offsets; /* for each dispatch and successor */
    bool checks_fork_on_entry;
};

/* `piece_of` starts as NOT_COPIED. */
struct copy *copy_create(struct arena *arena, const struct graph *graph, uint32_t piece_count);

/* Adds a piece with these blocks. */
struct piece *copy_add_piece(struct function *function, const struct placement *placements,
                             uint32_t count, unsigned part, enum tier tier);

static inline bool is_copied(const struct function *function, uint32_t block)
{
    return block != NO_BLOCK && function->copy && function->copy->piece_of[block] != NOT_COPIED;
}

static inline uint64_t copy_address(const struct copy *copy, uint32_t block)
{
    return copy->pieces[copy->piece_of[block]].address + copy->offsets[block];
}

/* The function whose copy stands for this one. */
static inline struct function *representative(const struct program *program,
                                              struct function *function)
{
    return function && function->folded_into ? &program->functions.items[function->folded_into - 1]
                                             : function;
}

/* Where a call or jump from another function lands: in a copy if it can, else at `address`. */
uint64_t entry_destination(const struct program *program, uint32_t fragment, uint64_t address);

/* Where control goes from the copy of `block`, along one of its two edges. */
uint64_t edge_destination(const struct program *program, const struct function *function,
                          const struct block *block, bool is_taken);

/* How the copy of a block gets to its successors, given the block that comes after it. */
struct exit_plan {
    bool is_inverted; /* its branch goes to `next` */
    bool needs_jump;  /* along the edge that the branch, if any, does not take */
    bool jump_is_taken_edge;
};
struct exit_plan plan_exit(const struct program *program, const struct piece *piece,
                           uint32_t place);
