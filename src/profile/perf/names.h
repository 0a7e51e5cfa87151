/* The functions and source lines of a perf profile's places. */
#pragma once
#include "profile/perf/profile.h"

struct perf_function {
    const char
        *name; /* as the symbol or the JIT has it; "[unknown]" for a module's nameless code */
    const char *module;       /* a path, "[jit]", "[kernel]" or "[unknown]" */
    uint64_t address;         /* tells apart static functions with one name; 0 for JIT code */
    struct tally self, total; /* `total` includes callees, if the profile has stacks */
    bool is_named;
};

struct perf_line {
    const char *file;
    uint32_t line;
    uint32_t function;
    struct tally self;
};

struct perf_names {
    VECTOR(struct perf_function) functions;
    VECTOR(struct perf_line) lines;
    u32_vector function_of_place;
    u32_vector line_of_place; /* NO_INDEX if it has none */
    struct arena arena;
};

struct naming_options {
    const char *const *binaries; /* to try in place of the recorded paths */
    size_t binary_count;
    /* How many of the hottest lines must be there; modules too cold to have one are not read.
     * SIZE_MAX also finds the lines of callers. */
    size_t line_count;
};

/* A binary that is missing or from another build leaves its code nameless, and adds a warning to
 * the profile. Loads of one name by any JIT count as one function. */
void perf_names_find(struct perf_names *names, struct perf_profile *profile,
                     const struct naming_options *options);
void perf_names_free(struct perf_names *names);
