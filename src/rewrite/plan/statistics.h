/* The cost model: what the profiled runs execute in the original code, and would execute in the
 * copies. */
#pragma once
#include "rewrite/plan/placed.h"

/* A jump to another function counts as a call.
 */
enum statistic {
    STAT_FORWARD,
    STAT_FORWARD_TAKEN,
    STAT_BACKWARD,
    STAT_BACKWARD_TAKEN,
    STAT_UNCONDITIONAL, /* with STAT_PATCH_JUMPS */
    STAT_PATCH_JUMPS,   /* from original code to its copy */
    STAT_TAKEN,         /* the sum of the three kinds that are taken */
    STAT_TABLE_JUMPS,
    STAT_CALLS,
    STAT_INDIRECT_CALLS,
    STAT_PLT_CALLS,
    STAT_INSTRUCTIONS,
    STAT_COUNT,
};

struct statistics {
    uint64_t counts[STAT_COUNT];
};

/* More counts, which no layout changes. They take longer to compute. */
struct instruction_mix {
    uint64_t loads, stores;
    uint64_t indirect_tail_calls, label_jumps; /* the indirect jumps that go through no table */
};

/* These add to `sum`. */
void count_original(const struct binary *binary, const struct cfg *cfg,
                    const struct block_counts *counts, struct statistics *sum);
void count_copy(const struct placed *placed, const struct planned_function *function,
                struct statistics *sum);
void count_jump(struct statistics *sum, uint64_t count);
void count_mix(const struct counts *counts, uint32_t function, struct instruction_mix *mix);

/* How often an indirect jump stayed within its function. */
uint64_t count_label_jumps(const struct binary *binary, const struct edge_profile *profile,
                           const struct cfg *cfg, const struct block *block);
