#include "profile/llvm/accumulator.h"

#include "base/parallel.h"
#include "profile/llvm/counters.h"

/* A worker keeps this many sums in its cache while it adds each queued profile to them. */
enum { STRIP_LENGTH = 16 << 10, COUNTERS_PER_THREAD = 256 << 10 };

static void report(const struct llvm_accumulator *accumulator, size_t record,
                   enum llvm_conflict conflict, const struct llvm_sum *sum,
                   const struct llvm_listener *listener)
{
    listener->conflict(listener->context, accumulator->last_path,
                       sum->profile.functions.items[accumulator->fits[record].function].name,
                       conflict);
}

static void place_records(struct llvm_accumulator *accumulator, const struct llvm_raw *raw,
                          struct llvm_sum *sum)
{
    accumulator->fits = ALLOCATE(struct llvm_fit, accumulator->places.count);
    VECTOR_RESERVE(&sum->profile.functions, accumulator->places.count);
    table_reserve(&sum->index, accumulator->places.count);
    for (uint32_t i = 0; i < accumulator->places.count; i++) {
        if (i + PREFETCH_DISTANCE < accumulator->places.count)
            llvm_sum_expect(sum, &accumulator->outline.functions.items[i + PREFETCH_DISTANCE]);
        accumulator->fits[i] = llvm_sum_place(sum, &accumulator->outline.functions.items[i]);
        if (llvm_fit_conflict(accumulator->fits[i]) != LLVM_NO_CONFLICT)
            VECTOR_PUSH(&accumulator->conflicting_records, i);
    }
    llvm_profile_free(&accumulator->outline);
    accumulator->counter_count = raw->counters.size / llvm_raw_counter_size(raw);
    accumulator->counters = ALLOCATE(uint64_t, accumulator->counter_count);
    accumulator->bitmap = allocate(raw->bitmap.size, 1);
}

void llvm_accumulator_add(struct llvm_accumulator *accumulator, struct llvm_raw *raw,
                          uint64_t weight, struct llvm_sum *sum,
                          const struct llvm_listener *listener)
{
    bool is_first = accumulator->added_count++ == 0;
    if (is_first)
        place_records(accumulator, raw, sum);
    accumulator->last_path = raw->source.file->path;
    for (size_t i = 0; i < accumulator->conflicting_records.count; i++) {
        uint32_t record = accumulator->conflicting_records.items[i];
        report(accumulator, record, llvm_fit_conflict(accumulator->fits[record]), sum, listener);
    }
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        struct llvm_fit fit = accumulator->fits[site.record];
        const struct llvm_function *function = &sum->profile.functions.items[fit.function];
        if (fit.kinds >> site.kind & 1 && site.index < function->site_counts[site.kind] &&
            !llvm_sum_site(sum, llvm_site_at(function, site.kind, site.index),
                           is_first && fit.is_new, raw->values.items + site.first, site.count,
                           weight))
            report(accumulator, site.record, LLVM_OVERFLOW, sum, listener);
    }
    for (size_t i = 0; i < raw->bitmap.size; i++)
        accumulator->bitmap[i] |= raw->bitmap.data[i];
    accumulator->count_bound =
        add_saturating(accumulator->count_bound, multiply_saturating(raw->count_bound, weight));
    VECTOR_PUSH(&accumulator->waiting,
                (struct llvm_addend){raw, weight, accumulator->count_bound == UINT64_MAX});
}

struct strip {
    struct llvm_accumulator *accumulator;
    size_t first;
};

static void add_strip(void *strips, size_t index, unsigned worker)
{
    (void)worker;
    const struct strip *strip = (const struct strip *)strips + index;
    const struct llvm_accumulator *accumulator = strip->accumulator;
    size_t first = strip->first, count = MINIMUM(accumulator->counter_count - first, STRIP_LENGTH);
    uint64_t *sums = accumulator->counters + first;
    for (size_t i = 0; i < accumulator->waiting.count; i++) {
        struct llvm_addend addend = accumulator->waiting.items[i];
        const struct llvm_raw *raw = addend.raw;
        if (addend.weight != 1 || addend.may_overflow || raw->source.big_endian)
            for (size_t j = 0; j < count; j++)
                sums[j] = add_saturating(
                    sums[j], multiply_saturating(llvm_raw_counter(raw, first + j), addend.weight));
        else if (raw->flags & LLVM_BYTE_COUNTERS)
            counters_add_reached(sums, raw->counters.data + first, count);
        else
            counters_add(sums, raw->counters.data + 8 * first, count);
    }
}

void llvm_accumulators_flush(const llvm_accumulator_vector *accumulators)
{
    VECTOR(struct strip) strips = {0};
    size_t work = 0;
    for (size_t i = 0; i < accumulators->count; i++) {
        struct llvm_accumulator *accumulator = accumulators->items[i];
        work += accumulator->waiting.count * accumulator->counter_count;
        for (size_t first = 0; first < accumulator->counter_count; first += STRIP_LENGTH)
            VECTOR_PUSH(&strips, (struct strip){accumulator, first});
    }
    parallel_for(strips.count, work < COUNTERS_PER_THREAD ? strips.count + 1 : 1, add_strip,
                 strips.items);
    for (size_t i = 0; i < accumulators->count; i++)
        VECTOR_FREE(&accumulators->items[i]->waiting);
    VECTOR_FREE(&strips);
}

size_t llvm_accumulator_size(const struct llvm_accumulator *accumulator)
{
    return sizeof *accumulator + (accumulator->fault ? sizeof *accumulator->fault : 0) +
           accumulator->counter_count * sizeof(uint64_t) +
           accumulator->places.count * (sizeof(struct llvm_place) + sizeof(struct llvm_fit));
}

void llvm_accumulator_finish(struct llvm_accumulator *accumulator, struct llvm_sum *sum,
                             const struct llvm_listener *listener)
{
    for (size_t i = 0; accumulator->added_count && i < accumulator->places.count; i++) {
        struct llvm_fit fit = accumulator->fits[i];
        struct llvm_place place = accumulator->places.items[i];
        struct llvm_function *function = &sum->profile.functions.items[fit.function];
        if (fit.counters &&
            !llvm_sum_counters(sum, function, accumulator->counters + place.counters, 1))
            report(accumulator, i, LLVM_OVERFLOW, sum, listener);
        for (uint32_t j = 0; fit.bitmap && j < function->bitmap_size; j++)
            function->bitmap[j] |= accumulator->bitmap[place.bitmap + j];
        if (accumulator->added_count > 1)
            function->summed_kinds |= fit.kinds;
    }
    llvm_profile_free(&accumulator->outline);
    VECTOR_FREE(&accumulator->places);
    VECTOR_FREE(&accumulator->conflicting_records);
    VECTOR_FREE(&accumulator->waiting);
    free(accumulator->fault);
    free(accumulator->fits);
    free(accumulator->counters);
    free(accumulator->bitmap);
    free(accumulator);
}
