#include "rewrite/runs.h"

#include "base/compress.h"
#include "rewrite/sections.h"

static const char MAGIC[] = "honemap";
enum { VERSION = 1 };

void pack_run(struct buffer *out, const struct run *previous, const struct run *run)
{
    buffer_uleb(out, (uint64_t)run->size << 4 | (run->return_to ? 8U : 0U) | run->kind);
    buffer_sleb(out, (int64_t)(run->origin - previous->origin - previous->original_size));
    if (run->kind != RUN_ADDED)
        buffer_sleb(out, (int64_t)run->size - run->original_size);
    if (run->return_to)
        buffer_sleb(out, (int64_t)(run->return_to - run->origin));
}

void address_map_add_piece(struct buffer *records, uint64_t address, const uint8_t *runs,
                           size_t size)
{
    buffer_uleb(records, address);
    buffer_uleb(records, size);
    buffer_bytes(records, runs, size);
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

static bool read_records(struct cursor in, run_vector *runs)
{
    while (cursor_left(&in) > 0) {
        struct run run = {.address = cursor_uleb(&in)};
        struct cursor packed = cursor_slice(&in, cursor_uleb(&in));
        if (runs->count && run.address < VECTOR_LAST(runs).address)
            return false;
        while (unpack_run(&packed, &run))
            VECTOR_PUSH(runs, run);
        in.failed |= packed.failed;
    }
    return !in.failed;
}

bool address_map_read(const struct image *image, run_vector *runs, struct error *err)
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
    struct buffer records = {0};
    bool ok = is_ours && !in.failed;
    for (; ok && cursor_left(&in) > 0; records.size = 0)
        ok = expand_frame(cursor_slice(&in, cursor_uleb(&in)), &records) &&
             read_records(cursor_make(records.data, records.size), runs);
    buffer_free(&records);
    return ok || FAIL(err, image->path, "copy or write it again", "its address map is damaged");
}
