/* The counts that a forked child of a coverage build took over from its parent, as the runtime and
 * hone's reader share them.
 *
 * llvm-cov derives most counts by subtraction, which is right only if each function's counters
 * describe whole paths from its entry. A child continues functions that its parent entered, so it
 * starts with its parent's counts, as it does under LLVM's runtime.
 *
 * A child that calls exec or _exit, or is killed, never returns from those functions. Their
 * inherited counts would be taken for a path through the code after the call. So if a child does
 * not finish, they are withdrawn from every function in which it counted nothing. */
#pragma once
#include "slot_format.h"

#include <stddef.h>
#include <string.h>

/* It follows the mark in a slot of SLOT_VERSION_WITH_INHERITED. */
struct inherited_counts {
    uint64_t is_pending; /* the slot's last process inherited counts, and has not finished */
    /* For each record, the sum of its counters in the slot just after the fork. Then, for each
     * counter, the count that was inherited. */
    uint64_t words[];
};

static inline uint64_t inherited_counts_size(uint64_t record_count, uint64_t counter_count)
{
    return sizeof(struct inherited_counts) + 8 * (record_count + counter_count);
}

/* A slot's records and counters. Neither is trusted. */
struct slot_counters {
    const uint8_t *records;
    size_t record_count, record_size, counter_count_offset;
    uint64_t *counters;
    size_t counter_count;
};

/* Returns the sum of the record's counters, and sets their range. */
static inline uint64_t sum_of_record(const struct slot_counters *slot, size_t index, size_t *first,
                                     size_t *end)
{
    enum { COUNTERS_OFFSET = 16 };
    const uint8_t *record = slot->records + index * slot->record_size;
    uint64_t offset, sum = 0;
    uint32_t count;
    memcpy(&offset, record + COUNTERS_OFFSET, sizeof offset);
    memcpy(&count, record + slot->counter_count_offset, sizeof count);
    *first = (offset + index * slot->record_size) / 8;
    *end = *first + count <= slot->counter_count ? *first + count : *first;
    for (size_t i = *first; i < *end; i++)
        sum += slot->counters[i];
    return sum;
}

/* Counters only rise, so a function whose sum is the same has not counted. Doing this twice is
 * harmless: the first time lowers the sums. */
static inline void withdraw_inherited(const struct slot_counters *slot,
                                      const struct inherited_counts *inherited)
{
    const uint64_t *counts = inherited->words + slot->record_count;
    for (size_t record = 0, first, end; record < slot->record_count; record++) {
        if (!inherited->words[record] ||
            sum_of_record(slot, record, &first, &end) != inherited->words[record])
            continue;
        for (size_t i = first; i < end; i++)
            if (counts[i] && counts[i] <= slot->counters[i])
                slot->counters[i] -= counts[i];
    }
}
