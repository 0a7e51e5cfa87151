#include "rewrite/rewrite.h"

#include "elf/sections.h"
#include "verify/verify.h"

#include <fnmatch.h>
#include <inttypes.h>

bool rewrite_open(struct rewrite *rw, const char *path, const void *data, size_t size,
                  const struct rewrite_settings *settings, struct error *err)
{
    *rw = (struct rewrite){.settings = settings};
    if (!program_open(&rw->program, path, data, size, err))
        return false;
    rw->keeps_lines = image_has_dwarf(&rw->program.image);
    return exclude_functions(rw, err);
}

void rewrite_close(struct rewrite *rw)
{
    extension_free(&rw->output);
    frames_free(&rw->added_frames);
    VECTOR_FREE(&rw->pieces);
    VECTOR_FREE(&rw->patches);
    VECTOR_FREE(&rw->slots);
    free_islands(rw);
    program_close(&rw->program);
}

/* Returns whether it names anything. */
static bool mark_named(const struct program *program, const char *name, bool *is_named)
{
    char *end;
    uint64_t address = strtoull(name, &end, 16);
    if (strncmp(name, "0x", 2) == 0 && !*end) {
        const struct function *function = function_at(program, address);
        return function && (is_named[function - program->functions.items] = true);
    }
    bool found = false;
    for (size_t i = 0; i < program->fragments.count; i++) {
        const struct fragment *fragment = &program->fragments.items[i];
        if (fragment->name && fnmatch(name, fragment->name, 0) == 0)
            found = is_named[fragment->function] = true;
    }
    return found;
}

static bool exclude(struct program *program, struct name_lists lists, bool excludes_named,
                    struct error *err)
{
    bool *is_named = ALLOCATE(bool, program->functions.count);
    bool ok = true;
    for (size_t i = 0; i < lists.count && ok; i++) {
        char *list = copy_string(lists.items[i]), *rest = list;
        for (const char *name; ok && (name = strsep(&rest, ","));)
            if (*name && !mark_named(program, name, is_named))
                ok = FAIL(err, program->image.path,
                          "give a symbol as nm prints it, a pattern such as 'parse_*', or an "
                          "address such as 0x1040",
                          "no function matches '%s' of --%s", name,
                          excludes_named ? "skip" : "only");
        free(list);
    }
    for (size_t i = 0; lists.count && i < program->functions.count; i++)
        if (is_named[i] == excludes_named && !program->functions.items[i].reason)
            program->functions.items[i].reason = REASON_SKIPPED;
    free(is_named);
    return ok;
}

bool exclude_functions(struct rewrite *rw, struct error *err)
{
    return exclude(&rw->program, rw->settings->only, false, err) &&
           exclude(&rw->program, rw->settings->skip, true, err);
}

/* Calls `visit` for each copied dispatch with the place of its table's address. */
typedef void table_visitor(struct rewrite *rw, const struct function *function, uint32_t dispatch,
                           uint64_t *address, void *context);

static void for_each_table(struct rewrite *rw, table_visitor *visit, void *context)
{
    for (size_t i = 0; i < rw->pieces.count; i++) {
        const struct piece *piece = rw->pieces.items[i];
        const struct graph *graph = piece->function->graph;
        struct copy *copy = piece->function->copy;
        for (uint32_t k = 0; k < graph->dispatch_count; k++) {
            const struct dispatch *dispatch = &graph->dispatches[k];
            if (copy->piece_of[dispatch->block] == piece - copy->pieces &&
                !(rw->is_counting && block_is_probed(graph, &graph->blocks[dispatch->block])))
                visit(rw, piece->function, k,
                      &copy->table_addresses[rw->is_counting ? k : dispatch->table], context);
        }
    }
}

static void place_table(struct rewrite *rw, const struct function *function, uint32_t dispatch,
                        uint64_t *address, void *context)
{
    (void)rw;
    uint64_t *next = context;
    const struct jump_table *table =
        &function->graph->tables[function->graph->dispatches[dispatch].table];
    if (*address)
        return;
    *address = align_up(*next, table->new_format.entry_size);
    *next = *address + (uint64_t)table->count * table->new_format.entry_size;
}

uint64_t place_constants(struct rewrite *rw, size_t extra)
{
    uint64_t start = extension_next_address(&rw->output, 0, 8), next = start;
    for_each_table(rw, place_table, &next);
    next = align_up(next, 8);
    extension_add(&rw->output, SECTION_CONSTANTS, 0, 8, MAXIMUM(next + extra - start, 8));
    return next;
}

static uint64_t entry_destination_in_copy(const struct rewrite *rw, const struct function *function,
                                          uint32_t dispatch, const struct jump_table *table,
                                          uint32_t index)
{
    const struct copy *copy = function->copy;
    const struct jump_table_entry *entry = &table->entries[index];
    if (entry->successor == NO_INDEX || table->is_exposed[entry->successor])
        return entry->address;
    if (rw->is_counting)
        return copy->pieces[copy->piece_of[function->graph->dispatches[dispatch].block]].address +
               copy->stub_offsets[dispatch][entry->successor];
    uint32_t block = table->blocks[entry->successor];
    return is_copied(function, block) ? copy_address(copy, block) : entry->address;
}

static void write_table(struct rewrite *rw, const struct function *function, uint32_t dispatch,
                        uint64_t *address, void *context)
{
    uint64_t *written_up_to = context;
    if (*address < *written_up_to)
        return;
    const struct jump_table *table =
        &function->graph->tables[function->graph->dispatches[dispatch].table];
    struct table_format format = table->new_format;
    uint64_t anchor = format.anchor == ANCHOR_TABLE   ? table->address
                      : format.anchor == ANCHOR_LABEL ? table->label
                      : format.anchor == ANCHOR_COPY  ? *address
                                                      : 0;
    uint8_t *out = extension_bytes(&rw->output, *address);
    for (uint32_t i = 0; i < table->count; i++) {
        int64_t entry =
            (int64_t)(entry_destination_in_copy(rw, function, dispatch, table, i) - anchor) >>
            format.shift;
        memcpy(out + (size_t)i * format.entry_size, &entry, format.entry_size);
    }
    *written_up_to = *address + 1;
}

static bool write_jump(struct rewrite *rw, uint64_t address, struct op jump, struct error *err)
{
    jump.kind = OP_JUMP;
    if (!rw->program.arch->op_reaches(&jump, address))
        return FAIL(err, rw->program.image.path, "leave that function out with --skip",
                    "the code at 0x%" PRIx64 " cannot reach its copy", address);
    rw->program.arch->encode(&jump, address, extension_bytes(&rw->output, address));
    return true;
}

static bool write_patches(struct rewrite *rw, struct error *err)
{
    for (size_t i = 0; i < rw->patches.count; i++) {
        const struct patch *patch = &rw->patches.items[i];
        struct op jump = {.target = patch_target(rw, patch), .form = patch_form(rw, patch)};
        if ((patch->relay &&
             !write_jump(rw, patch->address, (struct op){.target = patch->relay}, err)) ||
            !write_jump(rw, patch->relay ? patch->relay : patch->address, jump, err))
            return false;
    }
    return true;
}

bool emit_copies(struct rewrite *rw, struct error *err)
{
    if (!emit_pieces(rw, err) || !write_patches(rw, err) || !emit_unwind_tables(rw, err))
        return false;
    for_each_table(rw, write_table, &(uint64_t){0});
    for (size_t i = 0; i < rw->slots.count; i++) {
        const struct retargeted_slot *slot = &rw->slots.items[i];
        store_u64(extension_input_bytes(&rw->output, slot->value_offset),
                  entry_destination(&rw->program, fragment_at(&rw->program, slot->original),
                                    slot->original));
    }
    return true;
}

bool finish_output(struct rewrite *rw, struct error *err)
{
    program_forget_references(&rw->program);
    if (!describe_copies(rw, err))
        return false;
    extension_finish(&rw->output);
    const struct image *input = &rw->program.image;
    return self_check((struct elf_bytes){input->path, input->data, input->size},
                      (struct elf_bytes){input->path, rw->output.data, rw->output.size}, err);
}
