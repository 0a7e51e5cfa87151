/* Asks for transparent huge pages in each region of addresses where a heap puts a block.
 *
 * Neither allocator can be told to do this well from inside the process. glibc reads its tunable
 * only from the environment, which every child would inherit. mimalloc's option first takes the
 * system's reserved huge pages, and a forked child dies when those run out. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A region is a segment of mimalloc, or half of a thread's heap in glibc. */
enum { REGION_BITS = 25, REGION_SIZE = 1 << REGION_BITS, REGION_COUNT = 1 << (48 - REGION_BITS) };

/* Only the pages of this table that are used take memory. */
extern __attribute__((visibility("hidden"))) bool is_known_region[REGION_COUNT];

/* False for NULL. */
static inline bool is_in_known_region(const void *block)
{
    return __atomic_load_n(&is_known_region[((uintptr_t)block >> REGION_BITS) % REGION_COUNT],
                           __ATOMIC_RELAXED);
}

void remember_region(const void *block);

/* For a large, writable mapping that this thread has just made. Each allocator defines it. */
bool wants_huge_mapping(bool is_pool);

/* These leave errno alone. */
void advise_range(uintptr_t start, uintptr_t end);
void advise_region(const void *block);
