/* Describes the copies to debuggers, to profilers and to hone itself. */
#include "rewrite/emit/symbols.h"

#include "base/compress.h"
#include "dwarf/extend/extend.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "rewrite/emit/code_changes.h"
#include "rewrite/emit/usdt.h"

static struct new_symbol symbol_of(struct emitter *e, const struct output_fragment *fragment)
{
    const struct cfg *cfg = fragment->function->cfg;
    uint64_t address = fragment_address(e, fragment), size = fragment_size(e, fragment);
    bool has_entry = fragment == fragment->function->fragments;
    bool is_cold = fragment->part || (fragment->tier == TIER_COLD && !has_entry);
    const char *name = name_for_copy(e, cfg->parts[0]);
    return (struct new_symbol){
        address,  size, name, is_cold ? ".cold" : "", cfg->parts[fragment->part]->address,
        has_entry};
}

static void add_symbols(struct emitter *e)
{
    const struct plan *plan = e->plan;
    /* A breakpoint on a folded function finds its copy by name. The symbol has no size and comes
     * first, so that tools which go from an address to a name take the other one. */
    for (size_t i = 0; i < plan->members.count; i++) {
        const struct planned_function *function = &plan->functions[plan->members.items[i]];
        const struct planned_function *kept = representative(plan, function);
        if (kept != function && kept->fragment_count && function->cfg->parts[0]->name)
            VECTOR_PUSH(&e->output->symbols,
                        (struct new_symbol){fragment_address(e, kept->fragments), 0,
                                            function->cfg->parts[0]->name, .suffix = ""});
    }
    for (size_t i = 0; i < plan->fragments.count; i++)
        VECTOR_PUSH(&e->output->symbols, symbol_of(e, plan->fragments.items[i]));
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

static void add_copied_runs(const struct code_map *from, struct code_map *to)
{
    for (size_t i = 0; i < from->runs.count; i++)
        if (from->runs.items[i].kind == RUN_COPIED)
            VECTOR_PUSH(&to->runs, from->runs.items[i]);
}

static void extend_probes(struct emitter *e, const Elf64_Shdr *probes,
                          const struct code_changes *changes)
{
    struct code_map map = {0};
    add_copied_runs(&changes->map, &map);
    for (size_t i = 0; i < changes->inlined_calls.count; i++)
        add_copied_runs(&changes->inlined_calls.items[i].map, &map);
    VECTOR_APPEND(&map.patches, changes->map.patches.items, changes->map.patches.count);
    code_map_finish(&map);
    struct buffer notes = {0};
    extend_usdt_notes(image_section_bytes(&e->binary->image, probes), &map, &notes);
    extension_put(e->output, SECTION_USDT_NOTES, &notes);
    code_map_free(&map);
}

static bool extend_dwarf(struct emitter *e, const struct debug_input *input,
                         const struct code_changes *changes, struct error *err)
{
    debug_replacement_vector replacements = {0};
    output_section_vector *sections =
        input->holder == input->binary ? &e->output->sections : &e->output->debug.sections;
    bool ok = extend_debug_info(input, changes, &replacements, err);
    for (size_t i = 0; ok && i < replacements.count; i++) {
        struct debug_replacement *replacement = &replacements.items[i];
        struct output_section *section =
            put_section(sections, replacement->name, &replacement->content);
        section->header.sh_flags = replacement->flags;
        section->is_dropped = section->content.size == 0;
    }
    debug_replacements_free(&replacements);
    return ok;
}

bool add_symbols_and_debug_info(struct emitter *e, const char *destination,
                                const struct listener *listener, struct error *err)
{
    const struct image *image = &e->binary->image;
    add_symbols(e);
    add_address_map(e);
    const Elf64_Shdr *probes = image_section(image, SECTION_USDT_NOTES);
    bool has_probes = probes && probes->sh_type == SHT_NOTE && !(probes->sh_flags & SHF_ALLOC);
    struct debug_input input = {image, e->output->debug.input ?: image, destination, listener};
    if (!has_probes && !image_has_dwarf(input.holder))
        return true;
    struct code_changes changes = collect_code_changes(e);
    if (has_probes)
        extend_probes(e, probes, &changes);
    bool ok = !image_has_dwarf(input.holder) || extend_dwarf(e, &input, &changes, err);
    code_changes_free(&changes);
    return ok;
}
