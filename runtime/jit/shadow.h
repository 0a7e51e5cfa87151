/* Addresses at which perf can be told that a function's unwind tables lie.
 *
 * perf reads the tables through the process's mappings, just past the lowest mapping of the
 * function. Lengthening the real mapping would cover the next function, and take away its name or
 * this one's tables. So a move record maps the function a second time, tables and all, at a lower
 * address where no code can be: its shadow. Shadows are reserved address space, and take no memory.
 */
#pragma once
#include "jit/fallible_buffer.h"

struct shadows {
    struct fallible_buffer regions;
};

/* An address below `code`, within the reach of the tables' 32-bit offsets; 0 if none is free. */
uint64_t shadow_allocate(struct shadows *shadows, uint64_t code, uint64_t size);

void shadows_free(struct shadows *shadows);
