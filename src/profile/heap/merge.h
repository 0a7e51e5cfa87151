/* Sums raw heap profiles into one profile for the compiler, with a full one for people beside it.
 */
#pragma once
#include "profile/heap/convert.h"

enum heap_merge_goal {
    HEAP_MERGE_FOR_COMPILER, /* as llvm-profdata does: there is no full profile */
    HEAP_MERGE_FOR_BOTH,     /* the files of hone's runtime go into a full profile too */
    HEAP_MERGE_FOR_PEOPLE,   /* only the full profile has contexts, and it keeps its history */
};

struct heap_merger {
    enum heap_merge_goal goal;
    /* For the files that must have debug information, and the two for those that need not. */
    struct heap_converter strict, lenient, full;
    struct heap_match_problems match_problems;
    struct error unusable; /* why the compiler gets nothing of some input; no cause if it does */
};

struct heap_merger heap_merger_make(enum heap_merge_goal goal, const char *const *binaries,
                                    size_t binary_count);

/* Fails having added nothing. `path` is borrowed. */
bool heap_merger_add(struct heap_merger *merger, const char *path,
                     const struct heap_capture *capture, uint64_t weight, struct error *err);

/* Adds all to `sum`, which is empty or was filled by heap_profile_add. */
bool heap_merger_finish(struct heap_merger *merger, struct heap_profile *sum, struct error *err);
void heap_merger_free(struct heap_merger *merger);
