/* A bit for each address of a range. Threads may set bits at the same time. */
#pragma once
#include "base/memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct bitmap {
    _Atomic uint64_t *words;
    uint64_t start, size;
};

static inline struct bitmap bitmap_make(uint64_t start, uint64_t end)
{
    return (struct bitmap){allocate_pages((end - start) / 8 + 16), start, end - start};
}

/* For bits that are set in few parts of the range. */
static inline struct bitmap bitmap_make_sparse(uint64_t start, uint64_t end)
{
    return (struct bitmap){allocate_sparse_pages((end - start) / 8 + 16), start, end - start};
}

static inline void bitmap_free(struct bitmap *map)
{
    free_pages((void *)map->words, map->size / 8 + 16);
    *map = (struct bitmap){0};
}

/* Addresses outside the range are never set. */
static inline bool bitmap_test(const struct bitmap *map, uint64_t address)
{
    uint64_t bit = address - map->start;
    return bit < map->size &&
           (atomic_load_explicit(&map->words[bit / 64], memory_order_relaxed) >> bit % 64 & 1);
}

static inline void bitmap_set(const struct bitmap *map, uint64_t address)
{
    uint64_t bit = address - map->start;
    if (bit < map->size && !bitmap_test(map, address))
        atomic_fetch_or_explicit(&map->words[bit / 64], 1ULL << bit % 64, memory_order_relaxed);
}

static inline void bitmap_set_range(const struct bitmap *map, uint64_t start, uint64_t end)
{
    uint64_t bit = MAXIMUM(start, map->start) - map->start;
    uint64_t limit = end > map->start ? MINIMUM(end - map->start, map->size) : 0;
    while (bit < limit) {
        uint64_t count = MINIMUM(64 - bit % 64, limit - bit);
        atomic_fetch_or_explicit(&map->words[bit / 64], (UINT64_MAX >> (64 - count)) << bit % 64,
                                 memory_order_relaxed);
        bit += count;
    }
}

/* The first address in [start, end) whose bit is `value`, or `end`. `start` is in the range. */
static inline uint64_t bitmap_find(const struct bitmap *map, uint64_t start, uint64_t end,
                                   bool value)
{
    uint64_t limit = MINIMUM(end - map->start, map->size);
    for (uint64_t bit = start - map->start; bit < limit; bit = (bit | 63) + 1) {
        uint64_t word = atomic_load_explicit(&map->words[bit / 64], memory_order_relaxed);
        word = (value ? word : ~word) >> bit % 64;
        if (word)
            return MINIMUM(map->start + bit + (uint64_t)__builtin_ctzll(word), end);
    }
    return end;
}

static inline bool bitmap_any(const struct bitmap *map, uint64_t start, uint64_t end)
{
    return bitmap_find(map, start, end, true) < end;
}
