/* Counts what the profiled runs execute, in the original code and in the copies. */
#pragma once
#include "rewrite/optimize.h"

/* Both add to `sum`. */
void count_original(const struct program *program, const struct function *function,
                    struct statistics *sum);
void count_copy(const struct rewrite *rw, const struct function *function, struct statistics *sum);

void count_mix(const struct program *program, const struct function *function,
               struct instruction_mix *mix);

void count_jump(struct statistics *sum, uint64_t count);

/* Of an indirect jump: how often it stayed within its function. */
uint64_t count_label_jumps(const struct program *program, const struct function *function,
                           const struct block *block);
