/* Where an address takes several instructions to form, no single one shows it, and one pass over
 * all the code stands in for what decoding tells elsewhere. */
#include "rewrite/program.h"

enum { CHUNK_SIZE = 1 << 18 };

struct pass {
    const struct program *program;
    VECTOR(struct code) chunks;
};

static void note_address(void *context, uint64_t from, uint64_t to, enum reference kind)
{
    (void)from;
    const struct program *program = context;
    if (kind == REFERENCE_ACCESS) {
        bitmap_set_range(&program->referenced, to, to + program->arch->insn_alignment);
        return;
    }
    bitmap_set(&program->formed, to);
    bitmap_set(&program->referenced, to);
    bitmap_set(&program->address_taken, to);
}

static void search_chunk(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct pass *pass = context;
    pass->program->arch->find_addresses(pass->chunks.items[index], note_address,
                                        (void *)pass->program);
}

/* A chunk ends where a fragment does, so that the parts of an address lie in the same one. */
static void add_chunks(struct pass *pass, struct code code)
{
    while (code.size > 0) {
        size_t size = MINIMUM(code.size, CHUNK_SIZE);
        uint32_t index = fragment_at(pass->program, code.address + size - 1);
        if (index != NO_INDEX) {
            const struct fragment *last = &pass->program->fragments.items[index];
            size = MINIMUM(code.size, last->address + last->size - code.address);
        }
        VECTOR_PUSH(&pass->chunks, code_before(code, size));
        code = code_from(code, size);
    }
}

void find_formed_addresses(struct program *program)
{
    const struct image *image = &program->image;
    if (!program->arch->find_addresses)
        return;
    program->formed = bitmap_make(image->start, image->end);
    struct pass pass = {.program = program};
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++)
        if (section_is_code(section))
            add_chunks(&pass, (struct code){image->data + section->sh_offset, section->sh_addr,
                                            section->sh_size});
    parallel_for(pass.chunks.count, 1, search_chunk, &pass);
    VECTOR_FREE(&pass.chunks);
}
