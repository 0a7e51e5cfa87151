/* The half of a raw profile that every run of a binary repeats: its records and names. */
#include "base/sort.h"
#include "profile/llvm/raw.h"

#include <inttypes.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif

/* Copies of a weak function share their counters, but only damage makes all records share. */
enum { SHARING_LIMIT = 8, SHARING_ALLOWANCE = 1 << 20 };

struct llvm_fingerprint llvm_raw_fingerprint(const struct llvm_raw *raw)
{
    enum { RECORDS_AT_ONCE = 128, LARGEST_RECORD = 72 };
    const struct llvm_record_format format = raw->format;
    const uint64_t frame[] = {
        load_u64(raw->start), load_u64(raw->start + 8),
        raw->record_count,    raw->counters.size,
        raw->counters_delta,  raw->names.size,
        raw->bitmap.size,     raw->bitmap.size ? raw->bitmap_delta : 0,
    };
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, frame, sizeof frame);
    XXH3_128bits_update(&state, raw->names.data, raw->names.size);
    XXH3_128bits_update(&state, raw->vtable_names.data, raw->vtable_names.size);
    uint8_t copy[RECORDS_AT_ONCE * LARGEST_RECORD];
    for (size_t first = 0; first < raw->record_count; first += RECORDS_AT_ONCE) {
        size_t size = MINIMUM(raw->record_count - first, RECORDS_AT_ONCE) * format.size;
        memcpy(copy, llvm_raw_record(raw, first), size);
        /* The function's address and the pointer after it differ from run to run. */
        for (size_t at = format.address; at < size; at += format.size) {
            store_u64(copy + at, 0);
            store_u64(copy + at + 2 * format.pointer_size - 8, 0);
        }
        XXH3_128bits_update(&state, copy, size);
    }
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (struct llvm_fingerprint){hash.low64, hash.high64};
}

/* The offset in its section of what the record's pointer at `field` refers to. */
static uint64_t section_offset(const struct llvm_raw *raw, size_t index, size_t field,
                               uint64_t delta)
{
    const uint8_t *at = llvm_raw_record(raw, index) + field;
    uint64_t base = delta - (raw->relative_records ? index * raw->format.size : 0);
    return raw->format.pointer_size == 8 ? source_u64(&raw->source, at) - base
                                         : source_u32(&raw->source, at) - (uint32_t)base;
}

/* Under correlation, records lie in no file. */
static const uint8_t *record_position(const struct llvm_raw *raw, size_t index)
{
    const struct file *file = raw->records_file;
    const uint8_t *record = llvm_raw_record(raw, index);
    return (uintptr_t)record - (uintptr_t)file->data < file->size ? record : file->data;
}

static bool outline_record(const struct llvm_raw *raw, size_t index, struct llvm_function *function,
                           struct llvm_place *place, struct error *err)
{
    const struct llvm_source *source = &raw->source;
    const struct llvm_record_format *format = &raw->format;
    const uint8_t *record = llvm_raw_record(raw, index);
    size_t counter_size = llvm_raw_counter_size(raw);
    uint32_t slots = source_u32(source, record + format->counter_count);
    uint32_t timestamp_slots =
        raw->flags & LLVM_TEMPORAL ? (uint32_t)(LLVM_TIMESTAMP_SIZE / counter_size) : 0;
    uint64_t counters = section_offset(raw, index, format->counters, raw->counters_delta);
    if (slots <= timestamp_slots)
        return DAMAGED(err, raw->records_file, record_position(raw, index),
                       "function record %zu has no counters", index);
    if (counters % counter_size || !range_fits(counters, slots * counter_size, raw->counters.size))
        return DAMAGED(err, raw->records_file, record_position(raw, index),
                       "the %" PRIu32 " counters of function record %zu, at %" PRId64
                       ", are not within the %zu bytes of the counters section",
                       slots, index, (int64_t)counters, raw->counters.size);
    *function = (struct llvm_function){
        .name_hash = source_u64(source, record),
        .hash = source_u64(source, record + 8),
        .counter_count = slots - timestamp_slots,
        .bitmap_size = format->bitmap_size ? source_u32(source, record + format->bitmap_size) : 0,
    };
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        function->site_counts[kind] = llvm_raw_site_count(raw, record, kind);
    uint64_t bitmap =
        function->bitmap_size ? section_offset(raw, index, format->bitmap, raw->bitmap_delta) : 0;
    if (!range_fits(bitmap, function->bitmap_size, raw->bitmap.size))
        return DAMAGED(err, raw->records_file, record_position(raw, index),
                       "the bitmap of function record %zu is not within the bitmap section", index);
    *place = (struct llvm_place){(uint32_t)(counters / counter_size) + timestamp_slots,
                                 (uint32_t)bitmap};
    return true;
}

struct naming {
    struct llvm_function *functions;
    struct table first_with_hash;
};

static void give_name(void *context, const char *name, uint64_t hash)
{
    struct naming *naming = context;
    uint32_t index = table_find(&naming->first_with_hash, hash);
    if (index != NO_INDEX) /* two threads may bring the same text */
        __atomic_store_n(&naming->functions[index].name, name, __ATOMIC_RELAXED);
}

static bool name_functions(const struct llvm_raw *raw, bool in_parallel,
                           struct llvm_function *functions, struct arena *arena, struct error *err)
{
    struct naming naming = {.functions = functions};
    table_reserve(&naming.first_with_hash, raw->record_count);
    for (size_t i = 0; i < raw->record_count; i++) {
        if (i + PREFETCH_DISTANCE < raw->record_count)
            table_prefetch(&naming.first_with_hash, functions[i + PREFETCH_DISTANCE].name_hash);
        table_intern(&naming.first_with_hash, functions[i].name_hash, (uint32_t)i);
    }
    bool ok =
        llvm_read_names(raw->records_file, raw->names, arena, in_parallel, give_name, &naming, err);
    for (size_t i = 0; ok && i < raw->record_count; i++) {
        struct llvm_function *function = &functions[i];
        if (!function->name)
            function->name =
                functions[table_find(&naming.first_with_hash, function->name_hash)].name;
        if (!function->name)
            ok = DAMAGED(err, raw->records_file, record_position(raw, i),
                         "no name has the name hash of function record %zu", i);
    }
    table_free(&naming.first_with_hash);
    return ok;
}

bool llvm_raw_outline(const struct llvm_raw *raw, bool in_parallel, struct llvm_profile *profile,
                      llvm_place_vector *places, struct error *err)
{
    VECTOR_RESERVE(&profile->functions, profile->functions.count + raw->record_count);
    VECTOR_RESERVE(places, places->count + raw->record_count);
    struct llvm_function *functions = profile->functions.items + profile->functions.count;
    uint64_t claimed = 0;
    uint64_t limit = SHARING_LIMIT * (raw->counters.size + raw->bitmap.size) +
                     MINIMUM(raw->record_count * raw->record_count, SHARING_ALLOWANCE);
    for (size_t i = 0; i < raw->record_count; i++) {
        if (!outline_record(raw, i, &functions[i], &places->items[places->count + i], err))
            return false;
        claimed += (uint64_t)functions[i].counter_count + functions[i].bitmap_size;
        if (claimed > limit)
            return DAMAGED(err, raw->records_file, record_position(raw, i),
                           "the function records claim the same counters over and over");
    }
    if (!name_functions(raw, in_parallel, functions, &profile->arena, err))
        return false;
    profile->functions.count += raw->record_count;
    places->count += raw->record_count;
    return llvm_read_vtable_names(raw->source.file, raw->vtable_names, profile, err);
}

struct first_call {
    uint64_t time, name_hash;
};

u64_vector llvm_raw_trace(const llvm_raw_vector *profiles)
{
    VECTOR(struct first_call) calls = {0};
    for (size_t p = 0; p < profiles->count; p++) {
        const struct llvm_raw *raw = &profiles->items[p];
        for (size_t i = 0; raw->flags & LLVM_TEMPORAL && i < raw->record_count; i++) {
            uint64_t at = section_offset(raw, i, raw->format.counters, raw->counters_delta);
            if (!range_fits(at, LLVM_TIMESTAMP_SIZE, raw->counters.size))
                continue;
            struct first_call call = {source_u64(&raw->source, raw->counters.data + at),
                                      source_u64(&raw->source, llvm_raw_record(raw, i))};
            if (call.time != 0 && call.time != UINT64_MAX)
                VECTOR_PUSH(&calls, call);
        }
    }
    VECTOR_SORT_BY_KEY(&calls);
    u64_vector trace = {0};
    for (size_t i = 0; i < calls.count; i++)
        VECTOR_PUSH(&trace, calls.items[i].name_hash);
    VECTOR_FREE(&calls);
    return trace;
}

static void fill_functions(const struct llvm_raw *raw, const struct llvm_place *places,
                           struct llvm_function *functions, struct arena *arena)
{
    for (size_t i = 0; i < raw->record_count; i++) {
        struct llvm_function *function = &functions[i];
        function->counters = ARENA_ARRAY(arena, uint64_t, function->counter_count);
        for (size_t j = 0; j < function->counter_count; j++)
            function->counters[j] = llvm_raw_counter(raw, places[i].counters + j);
        function->bitmap =
            arena_copy(arena, raw->bitmap.data + places[i].bitmap, function->bitmap_size, 1);
        function->sites =
            ARENA_ARRAY(arena, struct llvm_site, llvm_site_total(function->site_counts));
    }
    struct llvm_value *values = ARENA_COPY_VECTOR(arena, &raw->values);
    for (size_t i = 0; i < raw->sites.count; i++) {
        struct llvm_raw_site site = raw->sites.items[i];
        *llvm_site_at(&functions[site.record], site.kind, site.index) =
            (struct llvm_site){values + site.first, site.count, site.count};
    }
}

static bool read_profile(const struct llvm_raw *raw, struct llvm_profile *profile,
                         struct error *err)
{
    llvm_place_vector places = {0};
    size_t first = profile->functions.count;
    bool ok = llvm_raw_outline(raw, true, profile, &places, err) &&
              llvm_read_binary_ids(&raw->source, raw->binary_ids, profile, err);
    if (ok)
        fill_functions(raw, places.items, profile->functions.items + first, &profile->arena);
    profile->version = raw->version;
    profile->flags |= raw->flags;

    VECTOR_FREE(&places);
    return ok;
}

bool llvm_read_raw(const struct file *file, struct llvm_correlator *correlator,
                   struct llvm_profile *profile, struct error *err)
{
    llvm_raw_vector profiles = {0};
    profile->format = LLVM_RAW;
    bool ok = llvm_raw_open(file, correlator, &profiles, err);
    struct llvm_unfinished_counter unfinished = {0};
    for (size_t i = 0; ok && i < profiles.count; i++) {
        ok = read_profile(&profiles.items[i], profile, err);
        profile->unfinished_count =
            llvm_count_unfinished(&unfinished, profiles.items[i].unfinished);
    }
    llvm_unfinished_counter_free(&unfinished);
    struct llvm_trace trace = {1, ok ? llvm_raw_trace(&profiles) : (u64_vector){0}};
    if (trace.functions.count) {
        VECTOR_PUSH(&profile->traces, trace);
        profile->traces_seen = 1;
    }
    llvm_raw_close(&profiles);
    return ok;
}
