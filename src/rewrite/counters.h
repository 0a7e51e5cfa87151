/* Chooses where a function's counters go, and writes its part of the counter map. */
#pragma once
#include "rewrite/copy.h"

struct candidate_arc {
    uint32_t from, to; /* nodes, as in profile/edges/counter_map.h */
    uint32_t block;
    uint32_t next_in_bucket;
    uint8_t mark; /* the PLACE_COUNT_ bit that would count it */
};

/* One worker's scratch memory. */
struct counter_planner {
    VECTOR(float) frequencies;
    VECTOR(struct candidate_arc) arcs;
    u32_vector parents;
    struct buffer record;
};

/* Adds PLACE_COUNT_ marks to `placements`, which has one for each block. */
void choose_counters(struct counter_planner *p, const struct program *program,
                     const struct graph *graph, struct placement *placements);

/* Sets the first counter and site of each piece, and moves `*counters` and `*sites` past them. */
void write_counter_map(struct counter_planner *p, const struct program *program,
                       const struct function *function, const uint32_t *local_ranks,
                       uint32_t *counters, uint32_t *sites, struct buffer *map);

void counter_planner_free(struct counter_planner *p);
