#include "hash_table.h"

#include "store/memory.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 1024, HUGE_PAGE = 2 << 20 };

static size_t hash_table_size(size_t capacity, size_t entry_size)
{
    return sizeof(struct hash_table) + capacity * entry_size;
}

bool hash_table_reserve(struct hash_table **table, size_t entry_size, bool has_readers)
{
    struct hash_table *old = *table;
    if (old && old->count < old->mask / 2)
        return true;
    size_t old_capacity = old ? old->mask + 1 : 0,
           capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    struct hash_table *grown = take_pages(hash_table_size(capacity, entry_size));
    if (!grown)
        return false;
    if (capacity * entry_size >= 2 * HUGE_PAGE)
        SYSTEM_CALL(CALL_MADVISE, grown, hash_table_size(capacity, entry_size), MADV_HUGEPAGE);
    grown->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        const uint64_t *entry = (const uint64_t *)(old->entries + i * entry_size);
        if (*entry == 0)
            continue;
        bool found;
        uint64_t *place = hash_table_find(grown, entry_size, *entry, &found);
        for (size_t word = 0; word < entry_size / 8; word++)
            place[word] = entry[word];
        grown->count += !found;
    }
    __atomic_store_n(table, grown, __ATOMIC_RELEASE);
    if (!has_readers)
        return_pages(old, hash_table_size(old_capacity, entry_size));
    return true;
}
