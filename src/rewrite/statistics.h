/* Counts what the profiled runs execute, in the original code and in the copies. */
#pragma once
#include "rewrite/optimize.h"

/* These add to `sum`. The outcome is the copy's, but for the calls that bypass it. */
void count_original(const struct program *program, const struct function *function,
                    struct statistics *sum);
void count_copy(const struct rewrite *rw, const struct function *function, struct statistics *sum);
void count_outcome(const struct rewrite *rw, const struct function *function,
                   struct statistics *sum);

static inline uint64_t scaled_count(uint64_t count, float share)
{
    return share < 1 ? (uint64_t)((double)count * share) : count;
}

void count_mix(const struct program *program, const struct function *function,
               struct instruction_mix *mix);

void count_jump(struct statistics *sum, uint64_t count);

/* Of an indirect jump: how often it stayed within its function. */
uint64_t count_label_jumps(const struct program *program, const struct function *function,
                           const struct block *block);
