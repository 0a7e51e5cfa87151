/* Block, edge and entry counts: a profile, put on the graphs. */
#pragma once
#include "rewrite/cfg/cfgs.h"

struct block_counts {
    uint64_t count;
    uint64_t next, taken; /* of its edges; `taken` also counts calls and indirect jumps */
    uint64_t entries;     /* by a call, an exception or a jump from another function */
};

struct counts {
    const struct cfgs *cfgs;
    const struct edge_profile *profile;
    /* From samples. The counts then have a scale of their own, and only their ratios have meaning.
     */
    bool is_estimate;
    /* For each function of the binary, and each of its blocks. NULL without a graph. */
    struct block_counts **of_function;
    struct arena arena;
};

/* Takes the settled profile that the graphs were built with. */
void assign_counts(struct counts *counts, const struct cfgs *cfgs);
/* Frees the edges that the counts now stand for: those of direct branches and calls between
 * functions with graphs, which are most of a profile. `profile` is the one that they came from. */
void drop_counted_edges(const struct counts *counts, struct edge_profile *profile);
void counts_free(struct counts *counts);

/* The functions that a profile mentions, in rising order, and how often each was entered. */
struct profiled_functions {
    u32_vector functions;
    u64_vector entries;
};
void find_profiled_functions(const struct binary *binary, const struct edge_profile *profile,
                             struct profiled_functions *found);

/* Whether a profile that lists every edge had counters in the function, or in its partner. */
bool was_instrumented(const struct binary *binary, const struct edge_profile *profile,
                      const struct function *function);

struct edge_range {
    const struct edge *first, *end;
};

/* The edges of a settled profile that leave [start, end). */
struct edge_range edges_leaving(const struct edge_profile *profile, uint64_t start, uint64_t end);

static inline struct edge_range edges_of_block(const struct edge_profile *profile,
                                               const struct block *block)
{
    return edges_leaving(profile, block_last(block), block_end(block));
}

uint64_t executed_instructions(const struct cfg *cfg, const struct block_counts *counts);
