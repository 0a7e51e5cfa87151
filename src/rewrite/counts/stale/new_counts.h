/* Counts for one function of the new build: those of matched blocks and edges are carried over, and
 * profile inference supplies the rest. */
#pragma once
#include "rewrite/counts/profile_inference.h"
#include "rewrite/counts/stale/match_functions.h"
#include "rewrite/counts/stale/old_counts.h"

typedef VECTOR(struct edge) edge_vector;

/* What all functions share. */
struct matched_builds {
    const struct edge_profile *old;
    const struct binary *binary;
    struct signatures new;
    struct matching functions;
    bool drops_call_targets;
};

/* For a function without a partner, `old` has no blocks. */
struct matched_function {
    const struct matched_builds *builds;
    const struct cfg *cfg;
    const struct function_details *new;
    const struct old_counts *old;
    struct matching blocks;
    uint64_t entries;
    bool has_same_graph;
};

/* One worker's memory. A zeroed one is empty. */
struct count_solver {
    const struct matched_function *function;
    VECTOR(struct solver_block) blocks;
    VECTOR(struct solver_arc) arcs;
    u64_vector arrivals;
    struct inference_problem problem;
};

/* Adds the function's edges, as a complete profile lists them. Returns its executed instructions.
 */
uint64_t carry_counts(struct count_solver *solver, const struct matched_function *function,
                      edge_vector *edges);
void count_solver_free(struct count_solver *solver);

/* The same for a function whose code has only moved, from `old_address` to `fragment`. It needs no
 * graph, but the old profile must list every edge. */
uint64_t carry_moved_counts(const struct matched_builds *builds, const struct old_counts *old,
                            uint64_t old_address, const struct fragment *fragment,
                            edge_vector *edges);

/* Adds the samples of the matched blocks. */
void carry_samples(const struct matched_function *function, edge_vector *edges);
