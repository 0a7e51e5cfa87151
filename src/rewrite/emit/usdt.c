#include "rewrite/emit/usdt.h"

enum { NT_STAPSDT = 3, NOTE_ALIGNMENT = 4 };
static const char OWNER[] = "stapsdt";

/* Returns where in the note the probe's address is, or 0 if it is no probe. */
static size_t read_note(struct cursor *notes)
{
    size_t start = notes->pos;
    uint32_t name_size = cursor_u32(notes), size = cursor_u32(notes), type = cursor_u32(notes);
    const uint8_t *name = cursor_bytes(notes, align_up(name_size, NOTE_ALIGNMENT));
    size_t content = notes->pos - start;
    cursor_bytes(notes, align_up(size, NOTE_ALIGNMENT));
    bool is_probe = name && !notes->failed && type == NT_STAPSDT && size >= sizeof(uint64_t) &&
                    name_size == sizeof OWNER && memcmp(name, OWNER, sizeof OWNER) == 0;
    return is_probe ? content : 0;
}

void extend_usdt_notes(struct cursor notes, const struct code_map *map, struct buffer *out)
{
    while (cursor_left(&notes) > 0) {
        size_t start = notes.pos, field = read_note(&notes);
        const uint8_t *note = notes.data + start;
        size_t size = (notes.failed ? notes.size : notes.pos) - start;
        uint64_t address = field ? load_u64(note + field) : 0;
        if (!field || !code_map_patch_at(map, address))
            buffer_bytes(out, note, size);
        struct address_range probe = {address, address + (field != 0)};
        size_t next = code_map_seek(map, address);
        for (const struct code_run *run; (run = code_map_next(map, probe, &next));) {
            buffer_bytes(out, note, size);
            store_u64(out->data + out->size - size + field, place_in_copy(run, address));
        }
    }
}
