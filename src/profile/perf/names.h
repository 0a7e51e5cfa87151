/* The functions and source lines of a perf profile's places. */
#pragma once
#include "profile/perf/profile.h"

struct perf_function {
    const char *name;         /* not demangled; "[unknown]" for code without a symbol */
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

/* `line_count` is how many of the hottest lines are wanted; the DWARF of a module that is too cold
 * to have one is not read. SIZE_MAX asks for every line, those of callers too.
 *
 * A binary that is missing or from another build leaves its code without names, and adds a warning
 * to the profile. JIT functions with the same name count as one. */
void perf_names_find(struct perf_names *names, struct perf_profile *profile, size_t line_count);
void perf_names_free(struct perf_names *names);
