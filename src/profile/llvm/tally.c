#include "profile/llvm/tally.h"

#include "base/parallel.h"
#include "profile/llvm/counters.h"

/* A worker keeps this many sums in its cache while it adds each queued profile to them. */
enum { STRIP_LENGTH = 16 << 10, COUNTERS_PER_THREAD = 256 << 10 };

static void report(const struct llvm_tally *tally, size_t record, enum llvm_conflict conflict,
                   const struct llvm_sum *sum, const struct llvm_listener *listener)
{
    listener->conflict(listener->context, tally->last_path,
                       sum->profile.functions.items[tally->fits[record].function].name, conflict);
}

static void place_records(struct llvm_tally *tally, const struct llvm_raw *raw,
                          struct llvm_sum *sum)
{
    tally->fits = ALLOCATE(struct llvm_fit, tally->places.count);
    VECTOR_RESERVE(&sum->profile.functions, tally->places.count);
    table_reserve(&sum->index, tally->places.count);
    for (uint32_t i = 0; i < tally->places.count; i++) {
        if (i + PREFETCH_DISTANCE < tally->places.count)
            llvm_sum_expect(sum, &tally->outline.functions.items[i + PREFETCH_DISTANCE]);
        tally->fits[i] = llvm_sum_place(sum, &tally->outline.functions.items[i]);
        if (llvm_fit_conflict(tally->fits[i]) != LLVM_NO_CONFLICT)
            VECTOR_PUSH(&tally->misfits, i);
    }
    llvm_profile_free(&tally->outline);
    tally->counter_count = raw->counters.size / llvm_raw_counter_size(raw);
    tally->counters = ALLOCATE(uint64_t, tally->counter_count);
    tally->bitmap = allocate(raw->bitmap.size, 1);
}

void llvm_tally_add(struct llvm_tally *tally, struct llvm_raw *raw, uint64_t weight,
                    struct llvm_sum *sum, const struct llvm_listener *listener)
{
    bool is_first = tally->added_count++ == 0;
    if (is_first)
        place_records(tally, raw, sum);
    tally->last_path = raw->source.file->path;
    for (size_t i = 0; i < tally->misfits.count; i++) {
        uint32_t record = tally->misfits.items[i];
        report(tally, record, llvm_fit_conflict(tally->fits[record]), sum, listener);
    }
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        struct llvm_fit fit = tally->fits[site.record];
        const struct llvm_function *function = &sum->profile.functions.items[fit.function];
        if (fit.kinds >> site.kind & 1 && site.index < function->site_counts[site.kind] &&
            !llvm_sum_site(sum, llvm_site_at(function, site.kind, site.index),
                           is_first && fit.is_new, raw->values.items + site.first, site.count,
                           weight))
            report(tally, site.record, LLVM_OVERFLOW, sum, listener);
    }
    for (size_t i = 0; i < raw->bitmap.size; i++)
        tally->bitmap[i] |= raw->bitmap.data[i];
    tally->count_bound =
        add_saturating(tally->count_bound, multiply_saturating(raw->count_bound, weight));
    VECTOR_PUSH(&tally->waiting,
                (struct llvm_addend){raw, weight, tally->count_bound == UINT64_MAX});
}

struct strip {
    struct llvm_tally *tally;
    size_t first;
};

static void add_strip(void *strips, size_t index, unsigned worker)
{
    (void)worker;
    const struct strip *strip = (const struct strip *)strips + index;
    const struct llvm_tally *tally = strip->tally;
    size_t first = strip->first, count = MINIMUM(tally->counter_count - first, STRIP_LENGTH);
    uint64_t *sums = tally->counters + first;
    for (size_t i = 0; i < tally->waiting.count; i++) {
        struct llvm_addend addend = tally->waiting.items[i];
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

void llvm_tallies_catch_up(const llvm_tally_vector *tallies)
{
    VECTOR(struct strip) strips = {0};
    size_t work = 0;
    for (size_t i = 0; i < tallies->count; i++) {
        struct llvm_tally *tally = tallies->items[i];
        work += tally->waiting.count * tally->counter_count;
        for (size_t first = 0; first < tally->counter_count; first += STRIP_LENGTH)
            VECTOR_PUSH(&strips, (struct strip){tally, first});
    }
    parallel_for(strips.count, work < COUNTERS_PER_THREAD ? strips.count + 1 : 1, add_strip,
                 strips.items);
    for (size_t i = 0; i < tallies->count; i++)
        VECTOR_FREE(&tallies->items[i]->waiting);
    VECTOR_FREE(&strips);
}

size_t llvm_tally_size(const struct llvm_tally *tally)
{
    return sizeof *tally + (tally->fault ? sizeof *tally->fault : 0) +
           tally->counter_count * sizeof(uint64_t) +
           tally->places.count * (sizeof(struct llvm_place) + sizeof(struct llvm_fit));
}

void llvm_tally_settle(struct llvm_tally *tally, struct llvm_sum *sum,
                       const struct llvm_listener *listener)
{
    for (size_t i = 0; tally->added_count && i < tally->places.count; i++) {
        struct llvm_fit fit = tally->fits[i];
        struct llvm_place place = tally->places.items[i];
        struct llvm_function *function = &sum->profile.functions.items[fit.function];
        if (fit.counters && !llvm_sum_counters(sum, function, tally->counters + place.counters, 1))
            report(tally, i, LLVM_OVERFLOW, sum, listener);
        for (uint32_t j = 0; fit.bitmap && j < function->bitmap_size; j++)
            function->bitmap[j] |= tally->bitmap[place.bitmap + j];
        if (tally->added_count > 1)
            function->summed_kinds |= fit.kinds;
    }
    llvm_profile_free(&tally->outline);
    VECTOR_FREE(&tally->places);
    VECTOR_FREE(&tally->misfits);
    VECTOR_FREE(&tally->waiting);
    free(tally->fault);
    free(tally->fits);
    free(tally->counters);
    free(tally->bitmap);
    free(tally);
}
