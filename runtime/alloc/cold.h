/* The arena for blocks that are hinted cold. It has no huge pages, so the kernel can page it out in
 * small pieces. */
#pragma once
#include "modules/attributes.h"

#include <stdbool.h>
#include <stddef.h>

/* Set by a hinted operator new, and cleared by the allocation that follows. */
extern THREAD_LOCAL bool next_block_is_cold;

/* Call these two inside the gate. `alignment` is 0 for malloc's own. Returns NULL if the arena has
 * no room; the caller then takes an ordinary block. */
void *cold_allocate(size_t size, size_t alignment);
void cold_forget_thread(void);

bool cold_arena_holds(const void *block);
