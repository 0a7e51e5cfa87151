/* What the wrappers of malloc, of operator new and of other allocators share. Memory comes from the
 * allocator that the program would have had without this library. */
#pragma once
#include "stacks.h"

#include <stdbool.h>
#include <stddef.h>

/* `alignment` is 0 for malloc's own. NULL, with errno set, on failure. */
void *allocate_block(const struct caller *caller, size_t size, size_t alignment);
void *reallocate_block(const struct caller *caller, void *block, size_t size);
void free_block(void *block);

/* Whether the function is part of that allocator. */
bool is_in_allocator(void *function);

/* dlsym, whose own allocations are not recorded, and whose failure the program does not see. */
void *find_symbol(void *handle, const char *name);

/* The definition that this library's function of that name hides. Needs <dlfcn.h>. */
#define NEXT_DEFINITION(name)                                                 \
    ({                                                                        \
        static void *next_;                                                   \
        (__typeof__(name) *)(next_ = next_ ?: find_symbol(RTLD_NEXT, #name)); \
    })
