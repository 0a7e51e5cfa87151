/* Counts from a profile of plain samples, which says where the program was but not how it got
 * there.
 */
#pragma once
#include "rewrite/counts/counts.h"

/* Fills the arrays of `counts`. */
void infer_counts_from_samples(struct counts *counts);

/* The instructions that a function's samples stand for, on the same scale. It needs no graph. */
uint64_t sampled_instructions(const struct binary *binary, const struct edge_profile *profile,
                              const struct function *function);
