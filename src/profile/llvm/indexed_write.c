#include "profile/encoding/disk_table.h"
#include "profile/heap/section.h"
#include "profile/heap/trailer.h"
#include "profile/llvm/blocks.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/summary.h"

struct writer {
    const struct llvm_profile *profile;
    uint32_t version;
    u32_vector starts; /* of each name's functions, and then their end */
};

static void write_summary(const struct llvm_profile *profile, bool context_sensitive,
                          struct buffer *out)
{
    struct llvm_summary summary = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        if (i + PREFETCH_DISTANCE < profile->functions.count)
            __builtin_prefetch(function[PREFETCH_DISTANCE].counters);
        if (!(function->hash & LLVM_HASH_CONTEXT_SENSITIVE) == !context_sensitive)
            llvm_summary_add(&summary, function);
    }
    struct llvm_cutoff cutoffs[LLVM_CUTOFF_COUNT];
    for (size_t i = 0; i < LLVM_CUTOFF_COUNT; i++)
        cutoffs[i].share = LLVM_CUTOFFS[i];
    llvm_summary_finish(&summary, cutoffs, LLVM_CUTOFF_COUNT);
    const uint64_t totals[] = {summary.function_count, summary.counter_count, summary.largest_first,
                               summary.largest,        summary.largest_later, summary.total};
    buffer_u64(out, COUNT_OF(totals));
    buffer_u64(out, COUNT_OF(cutoffs));
    buffer_bytes(out, totals, sizeof totals);
    buffer_bytes(out, cutoffs, sizeof cutoffs);
}

static void write_record(const struct llvm_function *function, uint32_t version, struct buffer *out)
{
    buffer_u64(out, function->hash);
    buffer_u64(out, function->counter_count);
    buffer_bytes(out, function->counters, function->counter_count * sizeof(uint64_t));
    if (version >= LLVM_WITH_BITMAPS)
        buffer_u64(out, function->bitmap_size);
    if (version >= LLVM_WITH_PACKED_BITMAPS) {
        buffer_bytes(out, function->bitmap, function->bitmap_size);
        buffer_zeros(out, -function->bitmap_size % 8);
        buffer_u64(out, 0); /* no uniformity data */
    } else if (version >= LLVM_WITH_BITMAPS) {
        for (uint32_t i = 0; i < function->bitmap_size; i++)
            buffer_u64(out, function->bitmap[i]);
    }
    llvm_write_value_block(function, version >= LLVM_WITH_VTABLES ? LLVM_VALUE_KINDS : LLVM_VTABLE,
                           out);
}

static void write_name(void *context, size_t index, struct buffer *out)
{
    const struct writer *writer = context;
    const struct llvm_function *functions = writer->profile->functions.items;
    const char *name = functions[writer->starts.items[index]].name;
    size_t length = strlen(name);
    buffer_u64(out, length);
    buffer_u64(out, 0);
    buffer_bytes(out, name, length);
    size_t start = out->size;
    for (size_t i = writer->starts.items[index]; i < writer->starts.items[index + 1]; i++)
        write_record(&functions[i], writer->version, out);
    store_u64(out->data + start - length - 8, out->size - start);
}

static void prefetch_name(void *context, size_t index)
{
    const struct writer *writer = context;
    const struct llvm_function *function =
        &writer->profile->functions.items[writer->starts.items[index]];
    __builtin_prefetch(function->name);
    __builtin_prefetch(function->counters);
    __builtin_prefetch(function->counters + function->counter_count);
    __builtin_prefetch(function->site_counts);
}

static uint64_t write_functions(const struct llvm_profile *profile, uint32_t version,
                                struct buffer *out)
{
    struct writer writer = {.profile = profile, .version = version};
    u64_vector hashes = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        if (i == 0 || !llvm_same_name(function - 1, function)) {
            VECTOR_PUSH(&writer.starts, i);
            VECTOR_PUSH(&hashes, function->name_hash);
        }
    }
    VECTOR_PUSH(&writer.starts, (uint32_t)profile->functions.count);
    uint64_t offset = disk_table_write(&hashes, write_name, prefetch_name, &writer, out);
    VECTOR_FREE(&hashes);
    VECTOR_FREE(&writer.starts);
    return offset;
}

static void write_binary_ids(const struct llvm_profile *profile, struct buffer *out)
{
    size_t start = out->size;
    buffer_u64(out, 0);
    for (size_t i = 0; i < profile->binary_ids.count; i++) {
        struct llvm_binary_id id = profile->binary_ids.items[i];
        buffer_u64(out, id.size);
        buffer_bytes(out, id.bytes, id.size);
        buffer_zeros(out, -id.size % 8);
    }
    store_u64(out->data + start, out->size - start - 8);
}

static void write_vtable_names(const struct llvm_profile *profile, struct buffer *out)
{
    size_t start = out->size;
    buffer_u64(out, 0);
    llvm_write_names(&profile->vtables, out);
    store_u64(out->data + start, out->size - start - 8);
    buffer_zeros(out, -(out->size - start) % 8);
}

static void write_traces(const struct llvm_profile *profile, struct buffer *out)
{
    buffer_u64(out, profile->traces.count);
    buffer_u64(out, profile->traces_seen);
    for (size_t i = 0; i < profile->traces.count; i++) {
        const struct llvm_trace *trace = &profile->traces.items[i];
        buffer_u64(out, trace->weight);
        buffer_u64(out, trace->functions.count);
        buffer_bytes(out, trace->functions.items, trace->functions.count * sizeof(uint64_t));
    }
}

void llvm_write_indexed(const struct llvm_profile *profile,
                        const struct llvm_indexed_options *options, struct buffer *out)
{
    uint32_t version = options->version;
    uint64_t flags = profile->flags & ~(LLVM_DEBUG_CORRELATED | LLVM_MEMPROF);
    if (version < LLVM_WITH_TRACES)
        flags &= ~LLVM_TEMPORAL;
    if (version >= LLVM_WITH_MEMPROF && profile->heap.fields)
        flags |= LLVM_MEMPROF;
    uint64_t header[INDEXED_FIELDS] = {LLVM_INDEXED_MAGIC, version | flags};
    size_t header_size = 8 * llvm_indexed_field_count(version);
    buffer_zeros(out, header_size);
    write_summary(profile, false, out);
    if (flags & LLVM_CONTEXT_SENSITIVE)
        write_summary(profile, true, out);
    header[INDEXED_FUNCTIONS] = write_functions(profile, version, out);
    u32_vector site_order = {0};
    if (flags & LLVM_MEMPROF) {
        header[INDEXED_MEMPROF] = out->size;
        site_order = memprof_write_section(&profile->heap, options->memprof_version,
                                           options->full_schema, out);
    }
    if (version >= LLVM_WITH_BINARY_IDS) {
        header[INDEXED_BINARY_IDS] = out->size;
        write_binary_ids(profile, out);
    }
    if (version >= LLVM_WITH_VTABLES) {
        header[INDEXED_VTABLE_NAMES] = out->size;
        write_vtable_names(profile, out);
    }
    if (flags & LLVM_TEMPORAL) {
        header[INDEXED_TRACES] = out->size;
        write_traces(profile, out);
    }
    if (flags & LLVM_MEMPROF && options->with_trailer)
        heap_write_trailer(&profile->heap, &site_order, out);
    VECTOR_FREE(&site_order);
    memcpy(out->data, header, header_size);
}
