/* A hash table from 64-bit keys to indices in an array that the caller keeps. A zeroed table is
 * empty. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

enum { PREFETCH_DISTANCE = 16 };

struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

/* NO_INDEX if the key is missing. */
uint32_t table_find(const struct table *table, uint64_t key);

/* The key's index; if it has none, gives it `index` and returns that. */
uint32_t table_intern(struct table *table, uint64_t key, uint32_t index);

/* The same where `hash` stands for a longer key: `equal` says whether the item at an index is the
 * one sought. With `index` NO_INDEX, nothing is added. */
typedef bool table_equal(const void *context, uint32_t index);
uint32_t table_intern_hashed(struct table *table, uint64_t hash, uint32_t index, table_equal *equal,
                             const void *context);

/* Makes room for `count` keys in all. */
void table_reserve(struct table *table, size_t count);

/* Starts loading the key's entry, for a look-up that comes PREFETCH_DISTANCE steps later. */
void table_prefetch(const struct table *table, uint64_t key);

void table_free(struct table *table);

uint64_t hash_bytes(const void *data, size_t size);
