/* Describes the copies to debuggers, to profilers and to hone itself. */
#include "rewrite/emit/symbols.h"

#include "base/compress.h"
#include "dwarf/extend/extend.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "rewrite/emit/usdt.h"

#include <inttypes.h>
#include <stdio.h>

static void add_symbol(struct emitter *e, const struct output_fragment *fragment)
{
    const char *name = fragment->function->cfg->parts[0]->name,
               *suffix = fragment->part || fragment->tier == TIER_COLD ? ".cold" : "";
    if (!name) {
        char made[32];
        int length =
            snprintf(made, sizeof made, "sub_%" PRIx64, planned_address(fragment->function));
        name = arena_string(&e->output->names, made, (size_t)length);
    }
    VECTOR_PUSH(&e->output->symbols, (struct new_symbol){fragment_address(e, fragment),
                                                         fragment_size(e, fragment), name, suffix});
}

enum { FRAGMENTS_PER_FRAME = 2048 };

struct map_writer {
    const struct emitter *e;
    struct buffer *frames;
};

static void write_map_frame(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct map_writer *w = context;
    struct buffer records = {0};
    for (size_t i = index * FRAGMENTS_PER_FRAME;
         i < MINIMUM((index + 1) * FRAGMENTS_PER_FRAME, w->e->plan->fragments.count); i++) {
        const struct output_fragment *fragment = w->e->plan->fragments.items[i];
        struct bytes ranges = state_of(w->e, fragment)->map_ranges;
        visit_blocks(w->e->plan->cfgs, fragment->function->cfg);
        address_map_add_fragment(&records, fragment_address(w->e, fragment), ranges.data,
                                 ranges.size);
    }
    compress_frame(records.data, records.size, &w->frames[index]);
    buffer_free(&records);
}

static void add_address_map(struct emitter *e)
{
    size_t count = (e->plan->fragments.count + FRAGMENTS_PER_FRAME - 1) / FRAGMENTS_PER_FRAME;
    struct map_writer w = {e, ALLOCATE(struct buffer, count)};
    parallel_for(count, 1, write_map_frame, &w);
    struct buffer section = {0};
    address_map_write(w.frames, count, &section);
    free(w.frames);
    /* It is loaded, though nothing reads it at run time, because llvm-strip and eu-strip remove
     * other sections. */
    uint64_t address = extension_add(e->output, SECTION_ADDRESS_MAP, 0, 1, section.size);
    spill_copy(e->output->spill, extension_bytes(e->output, address), section.data, section.size);
    buffer_free(&section);
}

/* Inserted code is attributed to the range before it. */
static void map_fragment(uint64_t address, struct bytes ranges, struct code_map *map)
{
    struct cursor in = cursor_make(ranges.data, ranges.size);
    for (struct map_range range = {.address = address}; unpack_range(&in, &range);) {
        if (range.kind != RANGE_ADDED && !range.return_to)
            VECTOR_PUSH(&map->runs, (struct code_run){range.origin, range.address,
                                                      range.original_size, range.size});
        else if (range.address != address && map->runs.count &&
                 VECTOR_LAST(&map->runs).copy + VECTOR_LAST(&map->runs).copy_size == range.address)
            VECTOR_LAST(&map->runs).copy_size += range.size;
    }
}

static struct code_map map_copies(const struct emitter *e)
{
    struct code_map map = {0};
    for (size_t i = 0; i < e->plan->fragments.count; i++)
        map_fragment(fragment_address(e, e->plan->fragments.items[i]),
                     state_of(e, e->plan->fragments.items[i])->map_ranges, &map);
    for (size_t i = 0; i < e->plan->patches.count; i++) {
        const struct patch *patch = &e->plan->patches.items[i];
        VECTOR_PUSH(&map.patches,
                    (struct address_range){patch->address, patch->address + patch->size});
    }
    code_map_finish(&map);
    return map;
}

static bool extend_dwarf(struct emitter *e, const struct code_map *map, struct error *err)
{
    debug_replacement_vector replacements = {0};
    bool ok = extend_debug_info(&e->binary->image, map, &replacements, err);
    for (size_t i = 0; ok && i < replacements.count; i++) {
        struct debug_replacement *replacement = &replacements.items[i];
        struct output_section *section =
            extension_put(e->output, replacement->name, &replacement->content);
        section->header.sh_flags = replacement->flags;
        section->is_dropped = section->content.size == 0;
    }
    debug_replacements_free(&replacements);
    return ok;
}

bool add_symbols_and_debug_info(struct emitter *e, struct error *err)
{
    for (size_t i = 0; i < e->plan->fragments.count; i++)
        add_symbol(e, e->plan->fragments.items[i]);
    add_address_map(e);
    const Elf64_Shdr *probes = image_section(&e->binary->image, SECTION_USDT_NOTES);
    bool has_probes = probes && probes->sh_type == SHT_NOTE && !(probes->sh_flags & SHF_ALLOC);
    if (!has_probes && !image_has_dwarf(&e->binary->image))
        return true;
    struct code_map map = map_copies(e);
    if (has_probes) {
        struct buffer notes = {0};
        extend_usdt_notes(image_section_bytes(&e->binary->image, probes), &map, &notes);
        extension_put(e->output, SECTION_USDT_NOTES, &notes);
    }
    bool ok = !image_has_dwarf(&e->binary->image) || extend_dwarf(e, &map, err);
    code_map_free(&map);
    return ok;
}
