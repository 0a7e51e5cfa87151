#include "base/table.h"

#include "base/memory.h"
#include "base/random.h"

#include <xxhash.h>

struct table_entry {
    uint64_t key;
    uint32_t index_plus_one; /* 0 in a free entry */
} __attribute__((packed, aligned(4)));

static inline struct table_entry *probe(const struct table *table, uint64_t key, table_equal *equal,
                                        const void *context)
{
    for (size_t at = mix_bits(key);; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->index_plus_one ||
            (entry->key == key && (!equal || equal(context, entry->index_plus_one - 1))))
            return entry;
    }
}

static bool never_equal(const void *context, uint32_t index)
{
    (void)context;
    (void)index;
    return false;
}

static bool is_crowded(size_t count, size_t capacity)
{
    return count * 3 >= capacity * 2;
}

/* Probes land anywhere, so with small pages a large table spends most of its time on TLB misses. */
static bool wants_huge_pages(size_t capacity)
{
    return capacity * sizeof(struct table_entry) >= 2 << 20;
}

void table_reserve(struct table *table, size_t count)
{
    struct table old = *table;
    if (!is_crowded(count, old.capacity))
        return;
    while (is_crowded(count, table->capacity))
        table->capacity = MAXIMUM(table->capacity * 2, 16);
    table->entries = wants_huge_pages(table->capacity)
                         ? allocate_pages(table->capacity * sizeof *table->entries)
                         : ALLOCATE(struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].index_plus_one)
            *probe(table, old.entries[i].key, never_equal, NULL) = old.entries[i];
    table_free(&old);
}

uint32_t table_find(const struct table *table, uint64_t key)
{
    return table->count ? probe(table, key, NULL, NULL)->index_plus_one - 1 : NO_INDEX;
}

uint32_t table_intern_hashed(struct table *table, uint64_t hash, uint32_t index, table_equal *equal,
                             const void *context)
{
    if (index == NO_INDEX && table->count == 0)
        return NO_INDEX;
    if (index != NO_INDEX && is_crowded(table->count, table->capacity))
        table_reserve(table, table->count);
    struct table_entry *entry = probe(table, hash, equal, context);
    if (!entry->index_plus_one && index != NO_INDEX) {
        *entry = (struct table_entry){hash, index + 1};
        table->count++;
    }
    return entry->index_plus_one - 1;
}

uint32_t table_intern(struct table *table, uint64_t key, uint32_t index)
{
    return table_intern_hashed(table, key, index, NULL, NULL);
}

void table_prefetch(const struct table *table, uint64_t key)
{
    if (table->capacity)
        __builtin_prefetch(&table->entries[mix_bits(key) & (table->capacity - 1)]);
}

void table_free(struct table *table)
{
    if (wants_huge_pages(table->capacity))
        free_pages(table->entries, table->capacity * sizeof *table->entries);
    else
        free(table->entries);
    *table = (struct table){0};
}

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}
