/* Whether the input's unwind tables are still needed once the output has its own. Unwinders find
 * them through a program header, but start-up code may also register them by address. */
#include "rewrite/rewrite.h"
#include "rewrite/scan.h"

/* Start-up code's own records are among the first. */
enum { RECORDS_EXAMINED = 32 };

struct search {
    uint64_t starts[RECORDS_EXAMINED + 1];
    unsigned count;
    atomic_bool found;
};

static void note_reference(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    (void)from;
    (void)worker;
    struct search *search = context;
    for (unsigned i = 0; i < search->count; i++)
        if (search->starts[i] == to)
            search->found = true;
}

static bool may_register_frames(const struct image *image)
{
    for (size_t i = 1; i < image->dynsym.count; i++)
        if (strncmp(symbol_name(&image->dynsym, &image->dynsym.symbols[i]), "__register_frame_info",
                    21) == 0)
            return true;
    return !image_dynamic(image, DT_NEEDED);
}

bool are_old_frames_needed(const struct program *program)
{
    enum { SMALLEST_SAVING = 32 << 10 };
    const struct image *image = &program->image;
    const Elf64_Shdr *frames = image_section(image, ".eh_frame"),
                     *index = image_section(image, ".eh_frame_hdr");
    if (!frames || !index || frames->sh_size < SMALLEST_SAVING || may_register_frames(image))
        return true;
    struct search search = {.starts = {index->sh_addr}, .count = 1};
    struct cursor in = image_section_bytes(image, frames);
    for (; search.count <= RECORDS_EXAMINED && !in.failed; cursor_bytes(&in, cursor_u32(&in)))
        search.starts[search.count++] = frames->sh_addr + in.pos;
    for (size_t i = 0; i < program->slots.count; i++)
        if (program->slots.items[i].value - frames->sh_addr < frames->sh_size)
            return true;
    scan_code(program, NULL, MINIMUM(index->sh_addr, frames->sh_addr),
              MAXIMUM(index->sh_addr, frames->sh_addr + in.pos) + 1, note_reference, &search);
    return search.found;
}
