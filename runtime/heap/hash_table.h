/* Open-addressed hash tables in private memory. Growing replaces a table with another. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_table {
    size_t mask, count;
    _Alignas(64) uint8_t entries[];
};

/* Entries start with a 64-bit key, which is 0 in a free one. */
static inline size_t hash_table_position(const struct hash_table *table, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & table->mask;
}

/* The entry with the key, or else the free one where it belongs. */
static inline void *hash_table_find(struct hash_table *table, size_t entry_size, uint64_t key,
                                    bool *found)
{
    for (size_t at = hash_table_position(table, key), mask = table->mask;; at = (at + 1) & mask) {
        uint64_t *entry = (uint64_t *)(table->entries + at * entry_size);
        uint64_t held = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
        *found = held == key;
        if (*found || held == 0)
            return entry;
    }
}

/* Makes room for one more entry. A table that others may be reading is not unmapped. */
bool hash_table_reserve(struct hash_table **table, size_t entry_size, bool has_readers);
