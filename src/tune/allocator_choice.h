/* What `hone tune --allocator` found. */
#pragma once
#include "base/vector.h"
#include "sets/allocator.h"
#include "tune/paired.h"

enum candidate_status {
    CANDIDATE_MEASURED,
    CANDIDATE_UNSAFE, /* a hazard rules it out for every program */
    CANDIDATE_FAILED, /* the command failed the check with it */
    CANDIDATE_TOO_LARGE,
};

/* All run on the tuned files. The figures are medians, and are set unless it is unsafe or failed.
 */
struct allocator_candidate {
    enum candidate_status status;
    char *failure;
    double cpu_seconds, metric, peak_bytes;
    struct ratio_estimate speed_up; /* over glibc's allocator as it is */
};

struct allocator_hazard {
    char *program, *reason;
    bool spares_glibc; /* it rules out only mimalloc */
};

struct allocator_choice {
    bool was_asked_for;
    enum allocator chosen;
    size_t rounds; /* 0 if there was nothing to compare */
    struct allocator_candidate candidates[ALLOCATOR_COUNT];
    VECTOR(struct allocator_hazard) hazards;
};

void allocator_choice_free(struct allocator_choice *choice);
