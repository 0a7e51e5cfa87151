#include "profile/heap/memprof_raw.h"

#include "base/sort.h"
#include "base/table.h"
#include "profile/encoding/source.h"
#include "profile/heap/stats.h"

#include <assert.h>
#include <inttypes.h>

static const uint64_t RAW_MAGIC = 0xff6d70726f667281;

enum { OLDEST = 2, WITH_BUILD_IDS = 3, WITH_HISTOGRAMS = 4, WITH_SHORT_BUCKETS = 5, NEWEST = 5 };

enum header_field { MAGIC, VERSION, DUMP_SIZE, SEGMENTS, BLOCKS, STACKS, HEADER_FIELDS };

struct segment {
    uint64_t start, end, bias;
    uint32_t module;
};

struct dump {
    const struct file *file;
    struct heap_capture *capture;
    struct cursor bytes;
    uint64_t header[HEADER_FIELDS];
    VECTOR(struct segment) segments;
    struct table address_index, context_by_id;
};

bool memprof_is_raw(const uint8_t *data, size_t size)
{
    return size >= 8 && load_u64(data) == RAW_MAGIC;
}

static bool read_header(struct dump *dump, struct cursor *in, struct error *err)
{
    const struct file *file = dump->file;
    struct cursor ahead = *in, fields;
    if (!take_items(file, &ahead, HEADER_FIELDS, 8, "a dump's header", &fields, err))
        return false;
    memcpy(dump->header, fields.data, fields.size);
    if (dump->header[MAGIC] != RAW_MAGIC)
        return DAMAGED(err, file, fields.data, "the magic number of a MemProf dump is missing");
    if (dump->header[VERSION] < OLDEST || dump->header[VERSION] > NEWEST)
        return FAIL(err, file->path, "collect it with clang 16 to 22, or with `hone flags heap`",
                    "at offset %zu: the raw MemProf version is %" PRIu64
                    ", and hone reads %d to %d",
                    in->pos + 8, dump->header[VERSION], OLDEST, NEWEST);
    if (dump->header[DUMP_SIZE] < fields.size)
        return DAMAGED(err, file, fields.data + 8 * DUMP_SIZE, "a dump's size is too small");
    return take_items(file, in, dump->header[DUMP_SIZE], 1, "a dump", &dump->bytes, err);
}

/* Each section starts with the number of its entries, which take at least `entry_size` bytes. */
static bool open_section(const struct dump *dump, enum header_field field, size_t entry_size,
                         const char *name, struct cursor *in, size_t *count, struct error *err)
{
    *in = dump->bytes;
    cursor_seek(in, dump->header[field]);
    if (in->failed)
        return DAMAGED(err, dump->file, in->data + 8 * field, "%s is to start beyond its dump",
                       name);
    struct cursor ahead = *in, entries;
    if (!take_counted(dump->file, &ahead, entry_size, name, &entries, err))
        return false;
    *count = cursor_u64(in);
    return true;
}

static bool read_segments(struct dump *dump, struct error *err)
{
    bool has_ids = dump->header[VERSION] >= WITH_BUILD_IDS;
    struct cursor in;
    size_t count;
    if (!open_section(dump, SEGMENTS, has_ids ? 64 : 56, "the segments section", &in, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct segment segment = {.module = (uint32_t)dump->capture->modules.count};
        segment.start = cursor_u64(&in);
        segment.end = cursor_u64(&in);
        uint64_t offset = cursor_u64(&in);
        segment.bias = has_ids ? offset : segment.start - offset;
        uint64_t id_size = has_ids ? cursor_u64(&in) : 0;
        if (id_size > HEAP_BUILD_ID_LIMIT)
            return DAMAGED(err, dump->file, cursor_here(&in) - 8, "a build id's length is %" PRIu64,
                           id_size);
        struct heap_module module = {.build_id_size = (uint8_t)id_size,
                                     .is_program = i == 0,
                                     .start = segment.start,
                                     .end = segment.end,
                                     .offset = offset,
                                     .has_file_offsets = !has_ids};
        const uint8_t *id = cursor_bytes(&in, HEAP_BUILD_ID_LIMIT);
        assert(id); /* open_section has seen room for every entry */
        memcpy(module.build_id, id, id_size);
        VECTOR_PUSH(&dump->capture->modules, module);
        VECTOR_PUSH(&dump->segments, segment);
    }
    VECTOR_SORT_BY_KEY(&dump->segments);
    return true;
}

static uint32_t intern_address(struct dump *dump, uint64_t run_time_address)
{
    uint32_t next = (uint32_t)dump->capture->addresses.count;
    uint32_t index = table_intern(&dump->address_index, run_time_address, next);
    if (index != next)
        return index;
    struct heap_address address = {run_time_address, HEAP_NO_MODULE};
    size_t below = COUNT_BELOW(dump->segments.items, dump->segments.count, run_time_address + 1);
    const struct segment *segment = below ? &dump->segments.items[below - 1] : NULL;
    if (segment && run_time_address < segment->end)
        address = (struct heap_address){run_time_address - segment->bias, segment->module};
    VECTOR_PUSH(&dump->capture->addresses, address);
    return index;
}

static bool read_blocks(struct dump *dump, struct error *err)
{
    uint64_t version = dump->header[VERSION];
    enum heap_field last = version >= WITH_HISTOGRAMS ? HEAP_HISTOGRAM : HEAP_MAX_LIFETIME_DENSITY;
    size_t size = 8, count;
    for (enum heap_field field = HEAP_ALLOC_COUNT; field <= last; field++)
        size += heap_field_width(field);
    struct cursor in, entry;
    if (!open_section(dump, BLOCKS, size, "the blocks section", &in, &count, err))
        return false;
    struct heap_capture *capture = dump->capture;
    VECTOR_RESERVE(&capture->contexts, capture->contexts.count + count);
    for (size_t i = 0; i < count; i++) {
        if (!take_items(dump->file, &in, 1, size, "a block", &entry, err))
            return false;
        uint32_t next = (uint32_t)capture->contexts.count;
        uint32_t index = table_intern(&dump->context_by_id, cursor_u64(&entry), next);
        struct heap_stats stats = {0};
        for (enum heap_field field = HEAP_ALLOC_COUNT; field <= last; field++)
            stats.of[field] = heap_take_field(&entry, field);
        if (!take_items(dump->file, &in, stats.of[HEAP_HISTOGRAM_SIZE],
                        version >= WITH_SHORT_BUCKETS ? 2 : 8, "a block's histogram", &entry, err))
            return false;
        stats.of[HEAP_HISTOGRAM_SIZE] = stats.of[HEAP_HISTOGRAM] = 0;
        if (index == next)
            VECTOR_PUSH(&capture->contexts, (struct heap_captured_context){.stats = stats});
        else
            heap_stats_add(&capture->contexts.items[index].stats, &stats, 1);
    }
    return true;
}

static bool read_stacks(struct dump *dump, size_t first_context, struct error *err)
{
    struct heap_capture *capture = dump->capture;
    struct cursor in, addresses;
    size_t count;
    if (!open_section(dump, STACKS, 16, "the stacks section", &in, &count, err))
        return false;
    const uint8_t *start = cursor_here(&in) - 8;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = table_find(&dump->context_by_id, cursor_u64(&in));
        if (!take_counted(dump->file, &in, 8, "a stack", &addresses, err))
            return false;
        size_t depth = addresses.size / 8;
        if (depth > HEAP_DEPTH_LIMIT)
            return DAMAGED(err, dump->file, addresses.data - 8,
                           "a stack's depth is %zu, above the limit of %d", depth,
                           HEAP_DEPTH_LIMIT);
        if (index == NO_INDEX)
            continue;
        uint32_t *stack = ARENA_ARRAY(&capture->arena, uint32_t, depth);
        for (size_t j = 0; j < depth; j++)
            stack[j] = intern_address(dump, cursor_u64(&addresses));
        capture->contexts.items[index].stack = stack;
        capture->contexts.items[index].depth = (uint32_t)depth;
    }
    for (size_t i = first_context; i < capture->contexts.count; i++)
        if (!capture->contexts.items[i].stack)
            return DAMAGED(err, dump->file, start, "no stack has the stack id of block %zu",
                           i - first_context);
    return true;
}

bool memprof_read_raw(const struct file *file, struct heap_capture *capture, struct error *err)
{
    struct cursor in = cursor_make(file->data, file->size);
    capture->has_accesses = true;
    capture->process_count = 1;
    bool ok;
    do {
        struct dump dump = {.file = file, .capture = capture};
        size_t first_context = capture->contexts.count;
        ok = read_header(&dump, &in, err) && read_segments(&dump, err) && read_blocks(&dump, err) &&
             read_stacks(&dump, first_context, err);
        capture->memprof_version = (uint32_t)dump.header[VERSION];
        VECTOR_FREE(&dump.segments);
        table_free(&dump.address_index);
        table_free(&dump.context_by_id);
    } while (ok && cursor_left(&in));
    return ok;
}
