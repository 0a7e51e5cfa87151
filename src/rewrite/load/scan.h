/* Looks for references in code whose instructions are not known, on all workers. */
#pragma once
#include "rewrite/load/binary.h"

/* It may get false references, and the same one twice. */
typedef void reference_sink(void *context, uint64_t from, uint64_t to, unsigned worker);

/* Finds references to [low, high) from all code but the bytes in `skipped`, which may be NULL. */
void scan_code(const struct binary *binary, const struct bitmap *skipped, uint64_t low,
               uint64_t high, reference_sink *found, void *context);
