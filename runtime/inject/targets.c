/* Counts where indirect jumps and calls go. It takes no lock, so a signal handler or another thread
 * may come in at any point. */
#include "inject.h"
#include "store/system.h"

static void add_one(uint64_t *count, bool is_atomic)
{
    if (is_atomic)
        __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    else
        __atomic_store_n(count, __atomic_load_n(count, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
}

static bool holds(struct target_entry *entry, uint64_t key)
{
    uint64_t found = __atomic_load_n(&entry->key, __ATOMIC_RELAXED);
    if (found == 0)
        found = compare_and_swap(&entry->key, 0, key);
    return found == key || found == 0;
}

static uint64_t *count_for(struct target_entry *site, uint64_t target)
{
    if (holds(site, target))
        return &site->count;
    uint64_t number =
        (uint64_t)(site - (struct target_entry *)runtime_at(RUNTIME_SLOT + SLOT_SITES));
    uint64_t key = (number + 1) << 32 | target, hash = key;
    struct target_entry *level = runtime_at(RUNTIME_SLOT + (int64_t)hone_descriptor.table_offset);
    for (uint32_t i = 0, bits = FIRST_LEVEL_BITS; i < hone_descriptor.levels;
         i++, bits += LEVEL_GROWTH_BITS) {
        hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
        struct target_entry *bucket = level + (hash >> (64 - bits) & -(uint64_t)BUCKET_ENTRIES);
        for (unsigned k = 0; k < BUCKET_ENTRIES; k++)
            if (holds(&bucket[k], key))
                return &bucket[k].count;
        level += 1ULL << bits;
    }
    return runtime_at(RUNTIME_SLOT + SLOT_LOST_TARGETS);
}

void hone_count_target(struct target_entry *site, uint64_t target, bool is_atomic)
{
    add_one(count_for(site, target), is_atomic);
}
