/* Sorting and searching of records whose first member is a uint64_t key. */
#pragma once
#include "base/bytes.h"
#include "base/vector.h"

/* Stable, and linear in `count`. */
void sort_by_key(void *records, size_t count, size_t record_size);
#define VECTOR_SORT_BY_KEY(v) sort_by_key((v)->items, (v)->count, sizeof *(v)->items)

/* For putting the items of another array in order. ~count as the key puts the largest first. */
struct sort_entry {
    uint64_t key;
    uint32_t index;
};

/* Sorts and drops repeats. */
void sort_unique(u64_vector *values);

/* How many of the sorted records have a key below `key`. */
static inline size_t count_below(const void *records, size_t count, size_t record_size,
                                 uint64_t key)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool below = load_u64((const uint8_t *)records + (low + half) * record_size) < key;
        low += below ? count - half : 0;
        count = half;
    }
    return low;
}
#define COUNT_BELOW(records, count, key) count_below((records), (count), sizeof *(records), (key))
