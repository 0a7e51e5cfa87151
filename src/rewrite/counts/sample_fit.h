/* Fits the counts of a graph's edges to the samples that were taken in it.
 *
 * The samples at an instruction are taken to be a negative binomial draw, whose mean is a count
 * times a cost. The fit is the most likely one, given that about as much leaves each block as
 * enters it, and that a branch without evidence splits as its prior says. A count of 1 is that at
 * which a cost of 1 gets one sample. */
#pragma once
#include "base/vector.h"

/* For an end of an edge: the function's callers. */
#define FIT_OUTSIDE UINT32_MAX

/* What the samples at a block's first two instructions cost depends on how control came there. */
enum { HEAD_LENGTH = 2 };

struct fit_edge {
    uint32_t from, to;
    /* The logarithm of its odds among the edges that leave `from`. An edge from outside with a
     * negative prior runs only as far as samples show. */
    float prior;
    float cost[HEAD_LENGTH];  /* of one run, at the head of `to` */
    float misprediction_cost; /* adds to the last of those, as far as the edge is unlikely */
    float count;              /* the result */
    float log_count, velocity;
};

/* `length` instructions of a block, with the same cost and with `samples` each. */
struct observation {
    float cost, samples, length;
};

struct fit_block {
    float head_samples[HEAD_LENGTH];
    uint32_t first_observation, observation_count;
    /* What one run costs elsewhere at the least, and all the samples of that place. */
    float callee_cost, callee_samples;
    float count; /* the result */
};

/* Holds one function at a time. A zeroed one is empty. */
struct sample_fit {
    VECTOR(struct fit_block) blocks;
    VECTOR(struct fit_edge) edges;
    VECTOR(struct observation) observations;
    VECTOR(struct block_state) states;
};

/* Takes time in proportion to the size of the graph. */
void fit_counts(struct sample_fit *fit);
void sample_fit_free(struct sample_fit *fit);
