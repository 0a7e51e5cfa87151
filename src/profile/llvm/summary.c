#include "profile/llvm/summary.h"

#include "base/sort.h"

const uint32_t LLVM_CUTOFFS[LLVM_CUTOFF_COUNT] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999,
};

void llvm_summary_add(struct llvm_summary *summary, const struct llvm_function *function)
{
    if (llvm_is_pseudo(function))
        return;
    u64_vector *counts = &summary->counts;
    VECTOR_RESERVE(counts, counts->count + function->counter_count);
    uint64_t total = 0, largest_later = 0;
    size_t kept = counts->count;
    for (uint32_t i = 0; i < function->counter_count; i++) {
        uint64_t count = function->counters[i];
        counts->items[kept] = count;
        kept += count != 0;
        total += count;
        largest_later = MAXIMUM(largest_later, i ? count : 0);
    }
    counts->count = kept;
    summary->function_count++;
    summary->counter_count += function->counter_count;
    summary->total += total;
    summary->largest_first = MAXIMUM(summary->largest_first, function->counters[0]);
    summary->largest_later = MAXIMUM(summary->largest_later, largest_later);
    summary->largest = MAXIMUM(summary->largest_first, summary->largest_later);
}

void llvm_summary_finish(struct llvm_summary *summary, struct llvm_cutoff *cutoffs, size_t count)
{
    if (count)
        VECTOR_SORT_BY_KEY(&summary->counts);
    const uint64_t *counts = summary->counts.items;
    size_t left = summary->counts.count;
    uint64_t sum = 0, least = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t wanted =
            (uint64_t)((unsigned __int128)summary->total * cutoffs[i].share / LLVM_CUTOFF_SCALE);
        /* Equal counters are taken together. */
        while (sum < wanted && left > 0)
            for (least = counts[left - 1]; left > 0 && counts[left - 1] == least; left--)
                sum += least;
        cutoffs[i].least = least;
        cutoffs[i].counter_count = summary->counts.count - left;
    }
    VECTOR_FREE(&summary->counts);
}
