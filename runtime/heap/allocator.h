/* What malloc's relatives and operator new have in common. Memory comes from the allocator that the
 * program would have had without this library. */
#pragma once
#include "stacks.h"

#include <stdbool.h>
#include <stddef.h>

/* `alignment` is 0 for malloc's own. NULL, with errno set, on failure. */
void *allocate_block(const struct caller *caller, size_t size, size_t alignment);
void free_block(void *block);

/* Whether the function is part of that allocator. */
bool is_in_allocator(void *function);

/* dlsym, whose own allocations are not recorded, and whose failure the program does not see. */
void *find_symbol(void *handle, const char *name);
