/* The sections that describe the copies: to unwinders, to debuggers and profilers, and to hone. */
#include "base/compress.h"
#include "dwarf/exceptions.h"
#include "dwarf/extend/extend.h"
#include "dwarf/frames_write.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "rewrite/probes.h"
#include "rewrite/rewrite.h"

#include <inttypes.h>
#include <stdio.h>

static const struct fragment *piece_fragment(const struct rewrite *rw, const struct piece *piece)
{
    return function_part(&rw->program, piece->function, piece->part);
}

static uint64_t add_exception_tables(struct rewrite *rw)
{
    size_t size = 0;
    for (size_t i = 0; i < rw->pieces.count; i++)
        size += rw->pieces.items[i]->exception_table.size;
    return size ? extension_add(&rw->output, SECTION_EXCEPTIONS, 0, 4, size) : 0;
}

static void add_piece_frames(struct rewrite *rw, struct frames *frames)
{
    uint64_t table_address = add_exception_tables(rw);
    for (size_t i = 0; i < rw->pieces.count; i++) {
        const struct piece *piece = rw->pieces.items[i];
        const struct fde *original = fragment_fde(&rw->program, piece_fragment(rw, piece));
        if (!original)
            continue;
        struct bytes table = piece->exception_table;
        VECTOR_PUSH(&frames->fdes,
                    (struct fde){piece->address, table.size ? table_address : 0,
                                 piece->unwind_program.data, (uint32_t)piece->unwind_program.size,
                                 piece->size, original->cie});
        if (table.size == 0)
            continue;
        exceptions_relocate(
            memcpy(extension_bytes(&rw->output, table_address), table.data, table.size),
            table_address, piece->type_pointers, piece->type_pointer_count);
        table_address += table.size;
    }
}

static void append_frames(struct frames *frames, const struct frames *more)
{
    for (size_t i = 0; i < more->fdes.count; i++) {
        VECTOR_PUSH(&frames->fdes, more->fdes.items[i]);
        VECTOR_LAST(&frames->fdes).cie += (uint32_t)frames->cies.count;
    }
    VECTOR_APPEND(&frames->cies, more->cies.items, more->cies.count);
}

/* Debuggers read only the section named .eh_frame, so the new one has the original's records too.
 * The old one stays loaded under another name, because code may refer to it by address. */
bool emit_unwind_tables(struct rewrite *rw, struct error *err)
{
    struct frames frames = {0};
    append_frames(&frames, &rw->program.frames);
    add_piece_frames(rw, &frames);
    append_frames(&frames, &rw->added_frames);
    struct extension *output = &rw->output;
    uint64_t index_address =
        extension_add(output, ".eh_frame_hdr", 0, 4, frames_index_size(frames.fdes.count));
    uint64_t address = extension_next_address(output, 0, 8);
    struct buffer section = {0}, index = {0};
    bool ok = frames_write(&frames, address, &section, index_address, &index);
    extension_add(output, ".eh_frame", 0, 8, section.size);
    memcpy(extension_bytes(output, address), section.data, section.size);
    memcpy(extension_bytes(output, index_address), index.data, index.size);
    buffer_free(&section);
    buffer_free(&index);
    frames_free(&frames);
    return ok || FAIL(err, rw->program.image.path, "copy or build it again",
                      "its unwind tables point more than 2 GiB away");
}

static void add_symbol(struct rewrite *rw, const struct piece *piece)
{
    static const char *const suffixes[TIER_COUNT] = {"", ".warm", ".cold"};
    const struct fragment *fragment = function_part(&rw->program, piece->function, 0);
    const char *name = fragment->name, *suffix = piece->part ? ".cold" : suffixes[piece->tier];
    if (!name) {
        char made[32];
        int length = snprintf(made, sizeof made, "sub_%" PRIx64, fragment->address);
        name = arena_string(&rw->program.arenas[0], made, (size_t)length);
    }
    VECTOR_PUSH(&rw->output.symbols,
                (struct new_symbol){piece->address, piece->size, name, suffix});
}

enum { PIECES_PER_FRAME = 2048 };

struct map_writer {
    const struct rewrite *rw;
    struct buffer *frames;
};

static void write_map_frame(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct map_writer *w = context;
    struct buffer records = {0};
    for (size_t i = index * PIECES_PER_FRAME;
         i < MINIMUM((index + 1) * PIECES_PER_FRAME, w->rw->pieces.count); i++) {
        const struct piece *piece = w->rw->pieces.items[i];
        address_map_add_fragment(&records, piece->address, piece->runs.data, piece->runs.size);
    }
    compress_frame(records.data, records.size, &w->frames[index]);
    buffer_free(&records);
}

static void add_address_map(struct rewrite *rw)
{
    size_t count = (rw->pieces.count + PIECES_PER_FRAME - 1) / PIECES_PER_FRAME;
    struct map_writer w = {rw, ALLOCATE(struct buffer, count)};
    parallel_for(count, 1, write_map_frame, &w);
    struct buffer section = {0};
    address_map_write(w.frames, count, &section);
    free(w.frames);
    extension_put(&rw->output, SECTION_ADDRESS_MAP, &section);
}

/* Added code goes with the run before it. */
static void map_piece(const struct piece *piece, struct code_map *map)
{
    struct cursor in = cursor_make(piece->runs.data, piece->runs.size);
    for (struct map_range run = {.address = piece->address}; unpack_range(&in, &run);) {
        if (run.kind != RANGE_ADDED)
            VECTOR_PUSH(&map->runs,
                        (struct code_run){run.origin, run.address, run.original_size, run.size});
        else if (run.address != piece->address && map->runs.count &&
                 VECTOR_LAST(&map->runs).copy + VECTOR_LAST(&map->runs).copy_size == run.address)
            VECTOR_LAST(&map->runs).copy_size += run.size;
    }
}

static struct code_map map_copies(const struct rewrite *rw)
{
    struct code_map map = {0};
    for (size_t i = 0; i < rw->pieces.count; i++)
        map_piece(rw->pieces.items[i], &map);
    for (size_t i = 0; i < rw->patches.count; i++) {
        const struct patch *patch = &rw->patches.items[i];
        VECTOR_PUSH(&map.patches,
                    (struct address_range){patch->address, patch->address + patch->size});
    }
    code_map_finish(&map);
    return map;
}

static bool extend_dwarf(struct rewrite *rw, const struct code_map *map, struct error *err)
{
    debug_replacement_vector replacements = {0};
    bool ok = extend_debug_info(&rw->program.image, map, &replacements, err);
    for (size_t i = 0; ok && i < replacements.count; i++) {
        struct debug_replacement *replacement = &replacements.items[i];
        struct output_section *section =
            extension_put(&rw->output, replacement->name, &replacement->content);
        section->header.sh_flags = replacement->flags;
        section->is_dropped = section->content.size == 0;
    }
    debug_replacements_free(&replacements);
    return ok;
}

bool describe_copies(struct rewrite *rw, struct error *err)
{
    for (size_t i = 0; i < rw->pieces.count; i++)
        add_symbol(rw, rw->pieces.items[i]);
    add_address_map(rw);
    const Elf64_Shdr *probes = image_section(&rw->program.image, SECTION_PROBES);
    bool has_probes = probes && probes->sh_type == SHT_NOTE && !(probes->sh_flags & SHF_ALLOC);
    if (!has_probes && !rw->keeps_lines)
        return true;
    struct code_map map = map_copies(rw);
    if (has_probes) {
        struct buffer notes = {0};
        extend_probes(image_section_bytes(&rw->program.image, probes), &map, &notes);
        extension_put(&rw->output, SECTION_PROBES, &notes);
    }
    bool ok = !rw->keeps_lines || extend_dwarf(rw, &map, err);
    code_map_free(&map);
    return ok;
}
