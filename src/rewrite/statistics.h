/* Counts what the profiled runs execute, in the original code and in the copies. */
#pragma once
#include "rewrite/optimize.h"

/* Both add to `sum`. */
void count_original(const struct program *program, const struct function *function,
                    struct statistics *sum);
void count_copy(const struct rewrite *rw, const struct function *function, struct statistics *sum);

void count_mix(const struct program *program, const struct function *function,
               struct instruction_mix *mix);

/* Arrivals that do not come straight from a copy or a retargeted slot. `functions` are all that
 * ran. */
void count_patch_jumps(const struct rewrite *rw, const u32_vector *functions,
                       struct statistics *sum);
