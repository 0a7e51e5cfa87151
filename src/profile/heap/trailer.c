#include "profile/heap/trailer.h"

#include "profile/encoding/source.h"
#include "profile/heap/stats.h"

#include <inttypes.h>

static const char MAGIC[8] = "honeheap";
enum { TRAILER_VERSION = 1, FOOTER_SIZE = 24 };

static void read_functions(struct cursor *in, struct heap_profile *profile)
{
    VECTOR(const char *) files = {0};
    for (uint64_t left = cursor_uleb(in); left > 0 && !in->failed; left--) {
        uint32_t index =
            heap_intern_function(profile, (struct heap_function){.guid = cursor_u64(in)});
        const char *name = cursor_string(in);
        uint64_t line = cursor_uleb(in), file = cursor_uleb(in);
        if (file == files.count) {
            const char *path = cursor_string(in);
            VECTOR_PUSH(&files, *path ? arena_string(&profile->arena, path, strlen(path)) : NULL);
        }
        in->failed |= file >= files.count;
        if (in->failed)
            break;
        struct heap_function *function = &profile->functions.items[index];
        function->name = *name ? arena_string(&profile->arena, name, strlen(name)) : NULL;
        function->file = files.items[file];
        function->line = (uint32_t)line;
    }
    VECTOR_FREE(&files);
}

static void read_figures(struct cursor *in, struct heap_profile *profile)
{
    uint64_t fields = cursor_uleb(in), site_count = cursor_uleb(in);
    in->failed |= (fields & ~(uint64_t)HEAP_TRAILER_FIELDS) || site_count != profile->sites.count;
    profile->fields |= (uint32_t)fields;
    for (size_t i = 0; i < site_count && !in->failed; i++)
        for (uint32_t left = (uint32_t)fields; left; left &= left - 1)
            profile->sites.items[i].stats.of[__builtin_ctz(left)] = cursor_uleb(in);
}

bool heap_read_trailer(const struct file *file, struct heap_profile *profile, struct error *err)
{
    if (file->size < FOOTER_SIZE || memcmp(file->data + file->size - 8, MAGIC, 8) != 0)
        return true;
    struct cursor in = cursor_make(file->data, file->size - FOOTER_SIZE);
    const uint8_t *footer = file->data + in.size;
    if (load_u64(footer + 8) != TRAILER_VERSION)
        return FAIL(err, file->path, "use a newer hone",
                    "at offset %zu: the version of the heap trailer is %" PRIu64
                    ", and hone reads %d",
                    in.size + 8, load_u64(footer + 8), TRAILER_VERSION);
    cursor_seek(&in, load_u64(footer));
    profile->lacks_accesses = cursor_uleb(&in) != 0;
    profile->peak_size = cursor_uleb(&in);
    profile->process_count = cursor_uleb(&in);
    profile->unfinished_count = cursor_uleb(&in);
    read_functions(&in, profile);
    read_figures(&in, profile);
    return !in.failed || DAMAGED(err, file, cursor_here(&in), "the heap trailer is malformed");
}

static void write_functions(const struct heap_profile *profile, struct buffer *out)
{
    struct table files = {0};
    buffer_uleb(out, profile->functions.count);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct heap_function *function = &profile->functions.items[i];
        const char *path = function->file ? function->file : "";
        uint32_t next = (uint32_t)files.count;
        uint32_t file = table_intern(&files, hash_bytes(path, strlen(path)), next);
        buffer_u64(out, function->guid);
        buffer_string(out, function->name ? function->name : "");
        buffer_uleb(out, function->line);
        buffer_uleb(out, file);
        if (file == next)
            buffer_string(out, path);
    }
    table_free(&files);
}

void heap_write_trailer(const struct heap_profile *profile, const u32_vector *site_order,
                        struct buffer *out)
{
    size_t start = out->size;
    buffer_uleb(out, profile->lacks_accesses);
    buffer_uleb(out, profile->peak_size);
    buffer_uleb(out, profile->process_count);
    buffer_uleb(out, profile->unfinished_count);
    write_functions(profile, out);
    uint32_t fields = profile->fields & HEAP_TRAILER_FIELDS;
    buffer_uleb(out, fields);
    buffer_uleb(out, site_order->count);
    for (size_t i = 0; i < site_order->count; i++) {
        struct heap_stats stats =
            heap_stats_narrowed(&profile->sites.items[site_order->items[i]].stats);
        for (uint32_t left = fields; left; left &= left - 1)
            buffer_uleb(out, stats.of[__builtin_ctz(left)]);
    }
    buffer_u64(out, start);
    buffer_u64(out, TRAILER_VERSION);
    buffer_bytes(out, MAGIC, sizeof MAGIC);
}
