/* The table of live blocks, and what their coming and going adds to their contexts. */
#pragma once
#include "stacks.h"

#include <stdbool.h>
#include <stddef.h>

/* Returns the block's number, or 0 if there is no room for it. */
uint32_t block_begin(const struct caller *caller, uintptr_t address, size_t size, bool counted);

/* Whether the number is that of a block of this process, at this address. */
bool block_is_at(uint32_t number, uintptr_t address);

/* Call this before the memory is freed, if its accesses are counted. */
void block_end(uint32_t number);
