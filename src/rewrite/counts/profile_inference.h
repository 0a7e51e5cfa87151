/* Profile inference: turns noisy estimates of how often blocks ran into counts that could really
 * have happened: as much flows into each block as out of it. */
#pragma once
#include "rewrite/counts/min_cost_flow.h"

/* For an end of an edge: the function's callers. */
#define OUTSIDE UINT32_MAX

struct estimated_block {
    uint64_t estimate; /* below 2^40 */
    /* How many samples one more run would have brought, in any unit: the weight of the estimate. */
    uint32_t weight;
    uint64_t count;
};

struct estimated_edge {
    uint32_t from, to;
    uint32_t cost; /* of a run, in the unit of `weight` */
    uint64_t count;
};

/* Holds one function at a time. A zeroed one is empty. */
struct inference_problem {
    VECTOR(struct estimated_block) blocks;
    VECTOR(struct estimated_edge) edges;
    struct network network;
};

/* Sets the counts. Every block with a count can then be reached from outside along edges with
 * counts, if the graph allows. False if the graph is too complex to solve in time that is nearly
 * linear. */
bool infer_counts(struct inference_problem *r);
/* The same with another bound on how often it may look at each arc. */
bool infer_counts_within(struct inference_problem *r, uint64_t work_per_arc);

void inference_problem_free(struct inference_problem *r);
