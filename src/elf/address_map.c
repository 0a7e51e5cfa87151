#include "elf/address_map.h"

#include "base/compress.h"
#include "elf/sections.h"

static const char MAGIC[] = "honemap";
enum { VERSION = 1 };

/* Generated code makes a map that compresses without bound, so its size is limited by the file's.
 */
enum { EXPANSION_LIMIT = 8 };

void pack_range(struct buffer *out, const struct map_range *previous, const struct map_range *range)
{
    buffer_uleb(out, (uint64_t)range->size << 4 | (range->return_to ? 8U : 0U) | range->kind);
    buffer_sleb(out, (int64_t)(range->origin - previous->origin - previous->original_size));
    if (range->kind != RANGE_ADDED)
        buffer_sleb(out, (int64_t)range->size - range->original_size);
    if (range->return_to)
        buffer_sleb(out, (int64_t)(range->return_to - range->origin));
}

void address_map_add_fragment(struct buffer *records, uint64_t address, const uint8_t *ranges,
                              size_t size)
{
    buffer_uleb(records, address);
    buffer_uleb(records, size);
    buffer_bytes(records, ranges, size);
}

void address_map_write(struct buffer *frames, size_t count, struct buffer *section)
{
    buffer_text(section, MAGIC);
    buffer_u8(section, VERSION);
    for (size_t i = 0; i < count; i++) {
        buffer_uleb(section, frames[i].size);
        buffer_bytes(section, frames[i].data, frames[i].size);
        buffer_free(&frames[i]);
    }
}

struct cursor address_map_next_fragment(struct cursor *records, uint64_t *address)
{
    *address = cursor_uleb(records);
    return cursor_slice(records, cursor_uleb(records));
}

static bool read_records(struct cursor in, map_range_vector *ranges)
{
    while (cursor_left(&in) > 0) {
        struct map_range range = {0};
        struct cursor packed = address_map_next_fragment(&in, &range.address);
        if (ranges->count && range.address < VECTOR_LAST(ranges).address)
            return false;
        while (unpack_range(&packed, &range))
            VECTOR_PUSH(ranges, range);
        in.failed |= packed.failed;
    }
    return !in.failed;
}

bool address_map_is_damaged(const struct image *image, struct error *err)
{
    return FAIL(err, image->path, "copy or write it again", "its address map is damaged");
}

bool address_map_open(const struct image *image, map_frame_vector *frames, struct error *err)
{
    const Elf64_Shdr *section = image_section(image, SECTION_ADDRESS_MAP);
    if (!section)
        return FAIL(err, image->path, "name the file as hone wrote it",
                    image_section(image, SECTION_CODE) ? "its section " SECTION_ADDRESS_MAP
                                                         " has been removed"
                                                       : "it is not hone's output");
    struct cursor in = image_section_bytes(image, section);
    const uint8_t *magic = cursor_bytes(&in, strlen(MAGIC));
    uint8_t version = cursor_u8(&in);
    bool is_ours = magic && memcmp(magic, MAGIC, strlen(MAGIC)) == 0;
    if (is_ours && version > VERSION)
        return FAIL(err, image->path, "upgrade hone", "its address map has version %u", version);
    uint64_t size = 0;
    while (is_ours && cursor_left(&in) > 0) {
        VECTOR_PUSH(frames, cursor_slice(&in, cursor_uleb(&in)));
        size = add_saturating(size, expanded_size(VECTOR_LAST(frames)));
    }
    if (is_ours && !in.failed && size / EXPANSION_LIMIT <= image->size)
        return true;
    VECTOR_FREE(frames);
    return address_map_is_damaged(image, err);
}

bool address_map_read(const struct image *image, map_range_vector *ranges, struct error *err)
{
    map_frame_vector frames = {0};
    if (!address_map_open(image, &frames, err))
        return false;
    struct buffer records = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < frames.count; i++, records.size = 0)
        ok = expand_checked_frame(frames.items[i], &records) &&
             read_records(cursor_make(records.data, records.size), ranges);
    buffer_free(&records);
    VECTOR_FREE(&frames);
    return ok || address_map_is_damaged(image, err);
}
