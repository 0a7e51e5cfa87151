#include "base/sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, INSERTION_LIMIT = 48, SMALL_RECORD = 64 };

static void insertion_sort(uint8_t *records, size_t count, size_t size)
{
    uint8_t held[SMALL_RECORD];
    for (size_t i = 1; i < count; i++) {
        uint64_t key = load_u64(records + i * size);
        size_t place = i;
        while (place > 0 && load_u64(records + (place - 1) * size) > key)
            place--;
        if (place == i)
            continue;
        memcpy(held, records + i * size, size);
        memmove(records + (place + 1) * size, records + place * size, (i - place) * size);
        memcpy(records + place * size, held, size);
    }
}

static void distribute(const uint8_t *from, uint8_t *to, size_t count, size_t size, unsigned shift)
{
    size_t starts[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(load_u64(from + i * size) >> shift) % DIGITS]++;
    for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
        size_t members = starts[digit];
        starts[digit] = start;
        start += members;
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *record = from + i * size;
        memcpy(to + starts[(load_u64(record) >> shift) % DIGITS]++ * size, record, size);
    }
}

void sort_by_key(void *records, size_t count, size_t record_size)
{
    uint8_t *from = records;
    if (count <= INSERTION_LIMIT && record_size <= SMALL_RECORD) {
        insertion_sort(from, count, record_size);
        return;
    }
    uint64_t varying_bits = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = load_u64(from + (i - 1) * record_size);
        uint64_t key = load_u64(from + i * record_size);
        varying_bits |= before ^ key;
        sorted &= before <= key;
    }
    if (sorted)
        return;
    uint8_t *spare = reallocate(NULL, count, record_size), *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying_bits >> shift) % DIGITS == 0)
            continue;
        distribute(from, to, count, record_size, shift);
        uint8_t *filled = to;
        to = from;
        from = filled;
    }
    if (from != records)
        memcpy(records, from, count * record_size);
    free(spare);
}

void sort_unique(u64_vector *values)
{
    VECTOR_SORT_BY_KEY(values);
    size_t kept = 0;
    for (size_t i = 0; i < values->count; i++)
        if (kept == 0 || values->items[i] != values->items[kept - 1])
            values->items[kept++] = values->items[i];
    values->count = kept;
}
