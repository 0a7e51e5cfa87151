/* Memory for the runtimes that have libc. The program's malloc may be instrumented, locked or not
 * yet ready. */
#pragma once
#include "system.h"

#include <string.h>

static inline uint64_t round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Zeroed, or NULL. */
static inline void *take_pages(size_t size)
{
    long address = system_map_zeros(NULL, size ? size : 1);
    return address < 0 ? NULL : (void *)address;
}

/* Accepts NULL. */
static inline void return_pages(void *pages, size_t size)
{
    if (pages)
        system_unmap(pages, size ? size : 1);
}

static inline bool is_all_zero(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}
