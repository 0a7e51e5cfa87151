/* Unwinds the stacks that `perf record --call-graph dwarf` copies into each sample. It uses a
 * binary's .eh_frame or .debug_frame, a jitdump's unwind records, and the frame pointer for code
 * that has none of those. The rules of each place are looked up once. */
#pragma once
#include "profile/perf/places.h"
#include "profile/perf/sample.h"

/* Set `places`, and zero the rest. */
struct unwinder {
    struct place_index *places;
    VECTOR(struct module_cfi) modules;
    VECTOR(struct place_rules) rules; /* by place */
    uint16_t machine;                 /* EM_*, of the sample being unwound */
    struct arena arena;
};

enum unwind_end {
    UNWIND_COMPLETE,
    UNWIND_TRUNCATED, /* the stack is deeper than the copy */
    UNWIND_NO_RULES,  /* a frame has no usable unwind information */
};

/* Appends the places of the sample's user frames to `stack`, innermost first. The sample must have
 * registers. */
enum unwind_end unwind_sample(struct unwinder *unwinder, const struct sample *sample,
                              struct moment moment, u32_vector *stack);

void unwinder_free(struct unwinder *unwinder);
