#include "profile/encoding/disk_table.h"
#include "profile/heap/section.h"
#include "profile/heap/trailer.h"
#include "profile/llvm/blocks.h"
#include "profile/llvm/indexed.h"

#include <inttypes.h>

struct reader {
    struct llvm_source source;
    struct llvm_profile *profile;
};

bool llvm_is_indexed(const uint8_t *data, size_t size)
{
    return size >= 8 && load_u64(data) == LLVM_INDEXED_MAGIC;
}

static bool read_bitmap(const struct reader *reader, struct cursor *in,
                        struct llvm_function *function, struct error *err)
{
    const struct file *file = reader->source.file;
    struct llvm_profile *profile = reader->profile;
    size_t width = profile->version >= LLVM_WITH_PACKED_BITMAPS ? 1 : 8;
    struct cursor bytes, unused;
    if (!take_counted(file, in, width, "a function's bitmap", &bytes, err))
        return false;
    function->bitmap_size = (uint32_t)(bytes.size / width);
    function->bitmap = arena_allocate(&profile->arena, function->bitmap_size, 1);
    for (size_t i = 0; i < function->bitmap_size; i++)
        function->bitmap[i] = bytes.data[i * width];
    if (profile->version < LLVM_WITH_PACKED_BITMAPS)
        return true;
    if (!take_items(file, in, -bytes.size % 8, 1, "a bitmap's padding", &unused, err) ||
        !take_counted(file, in, 1, "a function's uniformity data", &unused, err))
        return false;
    return unused.size == 0 ||
           FAIL(err, file->path, "use llvm-profdata for GPU profiles",
                "at offset %zu: a function has GPU uniformity data, which hone does not read",
                (size_t)(unused.data - file->data));
}

static bool read_sites(const struct reader *reader, struct cursor *in,
                       struct llvm_function *function, struct error *err)
{
    struct llvm_value_block block;
    if (!llvm_take_value_block(&reader->source, in, &block, err))
        return false;
    memcpy(function->site_counts, block.site_counts, sizeof block.site_counts);
    size_t total = llvm_site_total(block.site_counts);
    if (total == 0)
        return true;
    struct arena *arena = &reader->profile->arena;
    struct llvm_site *site = function->sites = ARENA_ARRAY(arena, struct llvm_site, total);
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++) {
        const uint8_t *values = block.values[kind];
        for (uint32_t i = 0; i < block.site_counts[kind]; i++, site++) {
            site->count = site->capacity = block.value_counts[kind][i];
            site->values = arena_copy(arena, values, site->count, LLVM_VALUE_SIZE);
            values += site->count * LLVM_VALUE_SIZE;
        }
    }
    return true;
}

static bool read_record(const struct reader *reader, struct cursor *in,
                        struct llvm_function function, struct error *err)
{
    const struct file *file = reader->source.file;
    struct llvm_profile *profile = reader->profile;
    struct cursor counters;
    function.hash = cursor_u64(in);
    if (!take_counted(file, in, 8, "a function's counters", &counters, err))
        return false;
    if (counters.size == 0)
        return DAMAGED(err, file, counters.data - 8, "function %s has no counters", function.name);
    function.counter_count = (uint32_t)(counters.size / 8);
    function.counters = arena_copy(&profile->arena, counters.data, counters.size, 1);
    if ((profile->version >= LLVM_WITH_BITMAPS && !read_bitmap(reader, in, &function, err)) ||
        !read_sites(reader, in, &function, err))
        return false;
    VECTOR_PUSH(&profile->functions, function);
    return true;
}

static bool read_name(void *context, uint64_t hash, struct cursor *in, struct error *err)
{
    const struct reader *reader = context;
    const struct file *file = reader->source.file;
    struct cursor key, data;
    if (!disk_item_split(file, in, &key, &data, err))
        return false;
    const char *name = (const char *)key.data;
    if (key.size == 0 || memchr(name, 0, key.size) || llvm_name_hash(name, key.size) != hash)
        return DAMAGED(err, file, name, "a function's name does not match its name hash");
    if (data.size > UINT32_MAX)
        return DAMAGED(err, file, name, "a function's data exceeds the limit of 4 GiB");
    struct llvm_function function = {.name = arena_string(&reader->profile->arena, name, key.size),
                                     .name_hash = hash};
    do {
        if (!read_record(reader, &data, function, err))
            return false;
    } while (cursor_left(&data));
    return true;
}

static bool read_traces(const struct file *file, uint64_t offset, struct llvm_profile *profile,
                        struct error *err)
{
    struct cursor in, head, hashes;
    if (!seek_to(file, offset, "the traces section", &in, err) ||
        !take_items(file, &in, 2, 8, "the head of the traces section", &head, err))
        return false;
    uint64_t count = cursor_u64(&head);
    profile->traces_seen = cursor_u64(&head);
    for (uint64_t i = 0; i < count; i++) {
        struct llvm_trace trace = {.weight = cursor_u64(&in)};
        if (!take_counted(file, &in, 8, "a trace", &hashes, err))
            return false;
        VECTOR_APPEND(&trace.functions, hashes.data, hashes.size / 8);
        VECTOR_PUSH(&profile->traces, trace);
    }
    return true;
}

static bool take_section(const struct file *file, uint64_t offset, const char *name,
                         struct cursor *content, struct error *err)
{
    struct cursor in;
    *content = (struct cursor){0};
    return offset == 0 || (seek_to(file, offset, name, &in, err) &&
                           take_counted(file, &in, 1, name, content, err));
}

static bool read_header(const struct file *file, uint64_t *header, struct llvm_profile *profile,
                        struct error *err)
{
    struct cursor in = cursor_make(file->data, file->size), fields;
    if (!take_items(file, &in, INDEXED_UNUSED, 8, "the header", &fields, err))
        return false;
    uint64_t word = load_u64(fields.data + 8 * INDEXED_VERSION);
    profile->version = (uint32_t)word;
    profile->flags = word & LLVM_FLAGS;
    if (profile->version < LLVM_OLDEST_INDEXED || profile->version > LLVM_NEWEST_INDEXED)
        return FAIL(err, file->path,
                    "convert it with `merge --text` of its compiler's own llvm-profdata",
                    "at offset 8: the indexed version is %" PRIu32 ", and hone reads %d to %d",
                    profile->version, LLVM_OLDEST_INDEXED, LLVM_NEWEST_INDEXED);
    cursor_seek(&in, 0);
    if (!take_items(file, &in, llvm_indexed_field_count(profile->version), 8, "the header", &fields,
                    err))
        return false;
    memcpy(header, fields.data, fields.size);
    return header[INDEXED_HASH_KIND] == 0 ||
           DAMAGED(err, file, fields.data + 8 * INDEXED_HASH_KIND, "the hash kind is not MD5");
}

/* The summaries are not read: they follow from the counters. */
bool llvm_read_indexed(const struct file *file, struct llvm_profile *profile, struct error *err)
{
    struct reader reader = {{.file = file}, profile};
    uint64_t header[INDEXED_FIELDS] = {0};
    struct cursor ids, vtable_names;
    profile->format = LLVM_INDEXED;
    return read_header(file, header, profile, err) &&
           disk_table_read(file, header[INDEXED_FUNCTIONS], "the function table", read_name,
                           &reader, err) &&
           take_section(file, header[INDEXED_BINARY_IDS], "the binary ids section", &ids, err) &&
           llvm_read_binary_ids(&reader.source, ids, profile, err) &&
           take_section(file, header[INDEXED_VTABLE_NAMES], "the vtable names section",
                        &vtable_names, err) &&
           llvm_read_vtable_names(file, vtable_names, profile, err) &&
           (!(profile->flags & LLVM_TEMPORAL) || !header[INDEXED_TRACES] ||
            read_traces(file, header[INDEXED_TRACES], profile, err)) &&
           (!(profile->flags & LLVM_MEMPROF) || !header[INDEXED_MEMPROF] ||
            (memprof_read_section(file, header[INDEXED_MEMPROF], &profile->heap, err) &&
             heap_read_trailer(file, &profile->heap, err)));
}
