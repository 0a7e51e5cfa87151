/* The driver that copies the code which a profile saw, and lays it out for speed. */
#pragma once
#include "rewrite/counts/stale/transfer.h"
#include "rewrite/plan/statistics.h"
#include "rewrite/rewrite.h"

/* A function that ran. */
struct function_report {
    const char *name; /* "" without a symbol */
    uint64_t address, size;
    uint64_t calls, instructions;
    bool is_unmeasured;     /* it had no counters: only calls from counted code are known */
    uint64_t executed_size; /* of the original's blocks that ran */
    uint64_t hot_address, hot_size, cold_size; /* of its copy */
    uint64_t folded_into;                      /* that function's address, or 0 */
    const char *reason;                        /* why it was left alone, or NULL */
};

struct optimize_report {
    struct statistics before, after;
    struct instruction_mix mix;
    bool is_estimate; /* from samples, so only the ratios of its counts have meaning */
    VECTOR(struct function_report) functions; /* hottest first */
    uint64_t processes, unfinished;
    struct match_report match; /* of the stale profiles; the caller fills it */
    uint64_t profiled_instructions, optimized_instructions;
    uint64_t unmeasured_functions, unmeasured_calls; /* in neither of those sums */
    struct code_coverage coverage;
    uint64_t copied, folded; /* functions */
    uint64_t patches, retargeted_entries;
    uint64_t hot_size, cold_size;
    uint64_t hot_veneers, cold_veneers; /* for branches that could not reach */
    uint64_t input_size, output_size;
    struct arena names;
};

/* Takes a settled profile, of which it removes most edges. Leaves the new file in rw->output. */
bool optimize_binary(struct rewrite *rw, struct edge_profile *profile,
                     struct optimize_report *report, struct error *err);
void optimize_report_free(struct optimize_report *report);
