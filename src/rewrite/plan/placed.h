/* The sizes and addresses of a plan's copies. Only emit writes them. They are declared here because
 * the cost model and the passes that follow measuring read them. */
#pragma once
#include "rewrite/plan/plan.h"

struct placed_fragment {
    uint64_t address; /* 0 until the fragments are placed */
    uint32_t size;
    uint32_t exit_blocks; /* edge blocks through which a branch of short reach leaves it */
    uint64_t detours;     /* jumps that the profiled runs would take as a branch does not reach */
};

struct placed_function {
    uint32_t *offsets;     /* of each plan block in its fragment */
    uint32_t entry_offset; /* offsets[0], which callers need while `offsets` is out of memory */
    /* Of each jump table's copy, or 0 without one. When instrumenting, each table site has a table
     * of its own, whose entries lead to edge blocks. */
    uint64_t *table_addresses;
    uint32_t **edge_offsets; /* of those edge blocks, for each site and successor */
};

struct placed {
    const struct plan *plan;
    struct placed_fragment *fragments; /* by output_fragment.id */
    struct placed_function *functions; /* for each function of the binary */
};

static inline struct placed_fragment *placed_fragment(const struct placed *placed,
                                                      const struct output_fragment *fragment)
{
    return &placed->fragments[fragment->id];
}

static inline struct placed_function *placed_function(const struct placed *placed,
                                                      const struct planned_function *function)
{
    return &placed->functions[planned_index(placed->plan, function)];
}

static inline uint64_t copy_address(const struct placed *placed,
                                    const struct planned_function *function, uint32_t block)
{
    return placed_fragment(placed, &function->fragments[function->blocks[block].fragment])
               ->address +
           placed_function(placed, function)->offsets[block];
}

/* Where a call or jump to `address`, in that fragment of the input, goes: to a copy if it may. */
uint64_t entry_destination(const struct placed *placed, uint32_t fragment, uint64_t address);

/* Where control goes from the copy of a plan block, along one of its two edges. */
uint64_t edge_destination(const struct placed *placed, const struct planned_function *function,
                          uint32_t block, bool is_taken);

uint64_t patch_destination(const struct placed *placed, const struct patch *patch);
