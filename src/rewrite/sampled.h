/* Flows from a profile that has only samples: where the program was, and not how it got there. */
#pragma once
#include "rewrite/graph.h"

/* In place of attach_flows. Counts have a scale of their own, so only their ratios have meaning. */
void infer_flows(struct program *program, const u32_vector *functions);

/* What its samples stand for, on the same scale. It needs no graph. */
uint64_t sampled_instructions(const struct program *program, const struct function *function);
