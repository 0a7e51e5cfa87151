/* Sums any number of raw, indexed, text and heap profiles, a few at a time.
 *
 * Each batch of files is checked on all workers. Whatever depends on the order of the inputs is
 * then done in that order, and raw counters are summed on all workers again. So the result is that
 * of adding one file after another, whatever the number of threads. */
#pragma once
#include "profile/heap/merge.h"
#include "profile/llvm/accumulator.h"
#include "profile/llvm/version.h"

enum { LLVM_DEFAULT_TRACE_COUNT = 100, LLVM_DEFAULT_TRACE_LENGTH = 10000 };

struct llvm_input {
    const char *path;
    uint64_t weight;
};

struct llvm_merge_options {
    const struct llvm_input *inputs;
    size_t input_count;
    /* Each callback gets `listener.context`. `open` runs on any worker; `reject` says whether to go
     * on. */
    bool (*open)(void *context, size_t input, struct file *file, struct error *err);
    bool (*reject)(void *context, size_t input, const struct error *why);
    struct llvm_listener listener;
    void (*progress)(void *context, size_t done, size_t count); /* may be NULL */

    const char *const *binaries; /* for correlated and heap profiles */
    size_t binary_count;
    enum heap_merge_goal heap_goal;
    unsigned imitated_release; /* see struct llvm_sum; it also lets unlike counters mix */
    uint64_t trace_count, trace_length;
};

struct llvm_merge_result {
    struct llvm_profile profile; /* finished */
    struct llvm_origins origins;
    struct heap_match_problems match_problems;
    struct error unusable_heap; /* see struct heap_merger */
    bool has_full_schema;       /* some indexed input has more MemProf fields than clang reads */
    struct error mix; /* unlike counters that were let through; no cause if there were none */
};

/* Succeeds, with a partial result, also when `reject` stops it. The caller frees the profile. */
bool llvm_merge(const struct llvm_merge_options *options, struct llvm_merge_result *result,
                struct error *err);
