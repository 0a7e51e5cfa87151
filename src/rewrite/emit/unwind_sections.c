#include "rewrite/emit/unwind_sections.h"

#include "dwarf/exceptions.h"
#include "dwarf/frames_write.h"
#include "elf/sections.h"

static uint64_t add_exception_tables(struct emitter *e)
{
    size_t size = 0;
    for (size_t i = 0; i < e->plan->fragments.count; i++)
        size += state_of(e, e->plan->fragments.items[i])->exception_table.size;
    return size ? extension_add(e->output, SECTION_EXCEPTIONS, 0, 4, size) : 0;
}

static void add_fragment_frames(struct emitter *e, struct frames *frames)
{
    uint64_t table_address = add_exception_tables(e);
    for (size_t i = 0; i < e->plan->fragments.count; i++) {
        const struct output_fragment *fragment = e->plan->fragments.items[i];
        const struct fde *original = original_fde(e, fragment);
        const struct fragment_state *state = state_of(e, fragment);
        if (!original)
            continue;
        struct bytes table = state->exception_table;
        visit_blocks(e->plan->cfgs, fragment->function->cfg);
        spill_visit(e->output->spill, table.size);
        VECTOR_PUSH(&frames->fdes,
                    (struct fde){fragment_address(e, fragment), table.size ? table_address : 0,
                                 state->unwind_program.data, (uint32_t)state->unwind_program.size,
                                 fragment_size(e, fragment), original->cie});
        if (table.size == 0)
            continue;
        exceptions_relocate(
            memcpy(extension_bytes(e->output, table_address), table.data, table.size),
            table_address, state->type_pointers, state->type_pointer_count);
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
bool add_unwind_sections(struct emitter *e, struct error *err)
{
    struct frames frames = {0};
    spill_end_batch(e->output->spill);
    const struct frames *old = &e->binary->frames;
    VECTOR_APPEND(&frames.cies, old->cies.items, old->cies.count);
    add_fragment_frames(e, &frames);
    append_frames(&frames, &e->runtime_frames);
    struct extension *output = e->output;
    uint64_t index_address = extension_add(output, ".eh_frame_hdr", 0, 4,
                                           frames_index_size(old->fdes.count + frames.fdes.count));
    uint64_t address = extension_next_address(output, 0, 8);
    struct buffer section = {0}, index = {0};
    bool ok = frames_write(old, &frames, address, &section, index_address, &index);
    frames_free(&frames);
    extension_add(output, ".eh_frame", 0, 8, section.size);
    spill_copy(output->spill, extension_bytes(output, address), section.data, section.size);
    spill_copy(output->spill, extension_bytes(output, index_address), index.data, index.size);
    buffer_free(&section);
    buffer_free(&index);
    return ok || FAIL(err, e->binary->image.path, "copy or build it again",
                      "its unwind tables point more than 2 GiB away");
}
