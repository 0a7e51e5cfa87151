/* A profile, laid over the graphs. */
#pragma once
#include "rewrite/graph.h"

struct edge_range {
    const struct edge *first, *end;
};

/* The edges of program->profile that leave [start, end). */
struct edge_range edges_leaving(const struct program *program, uint64_t start, uint64_t end);

static inline struct edge_range edges_of_block(const struct program *program,
                                               const struct block *block)
{
    return edges_leaving(program, block_last(block), block_end(block));
}

/* The functions that the profile mentions, in rising order, each with how often it was entered. */
void find_profiled_functions(const struct program *program, u32_vector *functions,
                             u64_vector *entries);

/* Gives each of the functions, which have graphs, its `flow`. */
void attach_flows(struct program *program, const u32_vector *functions);

uint64_t executed_instructions(const struct function *function);

/* Leads edges past blocks that do nothing but jump or pad. */
void thread_jumps(struct function *function);
