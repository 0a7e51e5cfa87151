/* The table of live blocks, and what their allocation and release add to their contexts. */
#pragma once
#include "tables.h"

/* Returns the block's number, or 0 if there is no room for it. With an `address` of 0, the block is
 * counted but not tracked. */
uint32_t block_begin(uint32_t context, uintptr_t address, size_t size, bool counted);

static inline struct recorded_block *block_at(uint32_t number)
{
    return table_item(EXTENT_BLOCKS, number);
}

/* Whether this process has such a block. A forked child finds its parent's numbers too. */
static inline bool block_exists(uint32_t number)
{
    return number && process && number < __atomic_load_n(&process->block_count, __ATOMIC_ACQUIRE);
}

/* Does nothing unless the block has that address. If its accesses are counted, call this before the
 * memory is freed. */
void block_end(uint32_t number, uintptr_t address);

/* Makes a new context and an earlier one of the same stack share a peak size. */
void blocks_share_stack(uint32_t context, uint32_t earlier);
