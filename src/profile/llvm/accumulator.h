/* The running total of one binary's raw profiles. They all have their counters in the same places,
 * so they are summed as whole arrays, and the array is split among the functions at the end. */
#pragma once
#include "profile/llvm/raw.h"
#include "profile/llvm/sum.h"

/* Is called for each record that conflicts with an earlier one. */
struct llvm_listener {
    void (*conflict)(void *context, const char *path, const char *function,
                     enum llvm_conflict conflict);
    void *context;
};

struct llvm_addend {
    const struct llvm_raw *raw;
    uint64_t weight;
    bool may_overflow;
};

/* Zeroed, apart from the fingerprint. */
struct llvm_accumulator {
    struct llvm_fingerprint fingerprint;
    struct llvm_profile outline; /* until the first profile is added */
    llvm_place_vector places;
    struct error *fault; /* why there is no outline */

    struct llvm_fit *fits; /* for each record */
    u32_vector conflicting_records;
    uint64_t *counters;
    uint8_t *bitmap;
    size_t counter_count, added_count;
    uint64_t count_bound;
    const char *last_path;
    VECTOR(struct llvm_addend) waiting;
};
typedef VECTOR(struct llvm_accumulator *) llvm_accumulator_vector;

/* Adds the values and the bitmap, and queues the counters: `raw` must stay open for them. */
void llvm_accumulator_add(struct llvm_accumulator *accumulator, struct llvm_raw *raw,
                          uint64_t weight, struct llvm_sum *sum,
                          const struct llvm_listener *listener);

/* Adds the queued counters, on all workers. */
void llvm_accumulators_flush(const llvm_accumulator_vector *accumulators);

size_t llvm_accumulator_size(const struct llvm_accumulator *accumulator);

/* Moves the total into `sum`, and frees the accumulator itself. */
void llvm_accumulator_finish(struct llvm_accumulator *accumulator, struct llvm_sum *sum,
                             const struct llvm_listener *listener);
