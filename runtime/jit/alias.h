/* Addresses at which perf can be told that a function's unwind tables lie.
 *
 * perf reads the tables through the process's mappings, just past the lowest mapping of the
 * function. Lengthening the real mapping would cover the next function, and take away its name or
 * this one's tables. So a move record maps the function a second time, tables and all, at a lower
 * address where no code can be: its alias. Aliases are reserved address space, and take no memory.
 */
#pragma once
#include "jit/fallible_buffer.h"

struct aliases {
    struct fallible_buffer regions;
};

/* An address below `code`, within the reach of the tables' 32-bit offsets; 0 if none is free. */
uint64_t alias_allocate(struct aliases *aliases, uint64_t code, uint64_t size);

void aliases_free(struct aliases *aliases);
