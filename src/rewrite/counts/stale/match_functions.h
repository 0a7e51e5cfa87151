/* Pairs the functions of two builds. */
#pragma once
#include "profile/edges/signatures.h"

/* Pairs of functions or of blocks, by their indices. NO_INDEX stands for no partner. */
struct matching {
    uint32_t *new_of_old, *old_of_new;
};

struct matching matching_make(size_t old_count, size_t new_count);
void matching_free(struct matching *matching);

/* A new function's sketch, which is valid until the worker's next call. */
typedef const uint8_t *sketch_source(void *context, uint32_t function, unsigned worker);

/* Every new function must have details, but needs no sketch in them. */
struct matching match_functions(const struct signatures *old, const struct signatures *new,
                                sketch_source *sketch_of, void *context);
