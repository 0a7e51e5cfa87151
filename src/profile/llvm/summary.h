/* The distribution of a profile's counts, from which the compiler takes what is hot and cold. */
#pragma once
#include "profile/llvm/profile.h"

enum { LLVM_CUTOFF_SCALE = 1000000, LLVM_CUTOFF_COUNT = 16 };
extern const uint32_t LLVM_CUTOFFS[LLVM_CUTOFF_COUNT];

/* A zeroed summary is empty. */
struct llvm_summary {
    uint64_t function_count, counter_count;
    uint64_t largest_first, largest, largest_later; /* of a function's counters */
    uint64_t total;                                 /* wraps, as the format's does */
    u64_vector counts;                              /* those that are not 0 */
};

/* Leaves out a function with a pseudo count. */
void llvm_summary_add(struct llvm_summary *summary, const struct llvm_function *function);

/* The `counter_count` largest counters, none below `least`, make up `share` of the total. */
struct llvm_cutoff {
    uint64_t share, least, counter_count;
};

/* `cutoffs` come with their shares, in rising order. This frees the summary's counts. */
void llvm_summary_finish(struct llvm_summary *summary, struct llvm_cutoff *cutoffs, size_t count);
