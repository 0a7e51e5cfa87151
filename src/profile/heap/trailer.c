#include "profile/heap/trailer.h"

#include "profile/encoding/source.h"
#include "profile/heap/stats.h"
#include "profile/heap/trailer_full.h"

#include <inttypes.h>

static const char MAGIC[8] = "honeheap";
enum { PLAIN_VERSION = 1, FULL_VERSION = 2, FOOTER_SIZE = 24 };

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
    uint64_t version = load_u64(footer + 8);
    if (version != PLAIN_VERSION && version != FULL_VERSION)
        return FAIL(err, file->path, "use a newer hone",
                    "at offset %zu: the version of the heap trailer is %" PRIu64
                    ", and hone reads up to %d",
                    in.size + 8, version, FULL_VERSION);
    cursor_seek(&in, load_u64(footer));
    heap_read_totals_and_functions(&in, profile);
    read_figures(&in, profile);
    if (version == FULL_VERSION) {
        profile->full = ALLOCATE(struct heap_profile, 1);
        heap_read_full_profile(&in, profile->full);
        profile->losses = profile->full->losses;
    }
    return !in.failed || DAMAGED(err, file, cursor_here(&in), "the heap trailer is malformed");
}

void heap_write_trailer(const struct heap_profile *profile, const u32_vector *site_order,
                        struct buffer *out)
{
    size_t start = out->size;
    heap_write_totals_and_functions(profile, out);
    uint32_t fields = (uint32_t)(profile->fields & HEAP_TRAILER_FIELDS);
    buffer_uleb(out, fields);
    buffer_uleb(out, site_order->count);
    for (size_t i = 0; i < site_order->count; i++) {
        struct heap_stats stats =
            heap_stats_narrowed(&profile->sites.items[site_order->items[i]].stats);
        for (uint32_t left = fields; left; left &= left - 1)
            buffer_uleb(out, stats.of[__builtin_ctz(left)]);
    }
    if (profile->full)
        heap_write_full_profile(profile->full, out);
    buffer_u64(out, start);
    buffer_u64(out, profile->full ? FULL_VERSION : PLAIN_VERSION);
    buffer_bytes(out, MAGIC, sizeof MAGIC);
}
