#include "rewrite/load/binary.h"

#include "base/sort.h"
#include "elf/bolt_names.h"
#include "rewrite/load/functions.h"
#include "rewrite/load/pinning.h"
#include "rewrite/load/refusals.h"

static bool read_frames(struct binary *binary, struct error *err)
{
    const struct image *image = &binary->image;
    const Elf64_Shdr *section = image_section(image, ".eh_frame");
    if (!section || !(section->sh_flags & SHF_ALLOC)) {
        /* objcopy leaves an empty index when it removes the sections. */
        const Elf64_Phdr *index = image_segment(image, PT_GNU_EH_FRAME);
        if (index && index->p_memsz > 0)
            return FAIL(err, image->path, "use the file as the linker wrote it",
                        "it has an unwind index but no .eh_frame section");
        return true;
    }
    size_t relocation =
        COUNT_BELOW(binary->relocations.items, binary->relocations.count, section->sh_addr);
    if (relocation < binary->relocations.count &&
        binary->relocations.items[relocation].address - section->sh_addr < section->sh_size)
        return FAIL(err, image->path, "compile all of it with -fPIC",
                    "the loader writes into its unwind tables");
    struct cursor bytes = image_section_bytes(image, section);
    return frames_read(&binary->frames, bytes.data, bytes.size, section->sh_addr, image->path, err);
}

bool binary_open(struct binary *binary, const char *path, const void *data, size_t size,
                 struct error *err)
{
    return binary_open_with_debug_file(binary, path, data, size, NULL, err);
}

bool binary_open_with_debug_file(struct binary *binary, const char *path, const void *data,
                                 size_t size, const char *debug_path, struct error *err)
{
    *binary = (struct binary){0};
    const struct image *image = &binary->image;
    if (!image_parse(&binary->image, path, data, size, err) ||
        !separate_debug_open(&binary->debug, &binary->image, debug_path, err))
        return false;
    binary->arch = arch_for(image, err);
    if (!binary->arch || !check_rewritable(image, err) ||
        !read_relocations(image, &binary->arch->relocation_types, &binary->relocations, err) ||
        !read_frames(binary, err))
        return false;
    binary->pointed_to = bitmap_make_sparse(image->code_start, image->code_end + 1);
    binary->referenced = bitmap_make_sparse(image->code_start, image->code_end);
    binary->address_taken = bitmap_make_sparse(image->code_start, image->code_end + 1);
    binary->materialized = bitmap_make_sparse(image->start, image->end);
    binary->contains_v8 = has_read_only_string(image, "JSRunMicrotasks", "Entry");
    discover_functions(binary);
    pin_listed_functions(binary);
    return true;
}

void binary_free_references(struct binary *binary)
{
    VECTOR_FREE(&binary->inner_references);
    bitmap_free(&binary->pointed_to);
    bitmap_free(&binary->address_taken);
    bitmap_free(&binary->referenced);
    bitmap_free(&binary->materialized);
}

void binary_close(struct binary *binary)
{
    binary_free_references(binary);
    separate_debug_close(&binary->debug);
    frames_free(&binary->frames);
    VECTOR_FREE(&binary->relocations);
    VECTOR_FREE(&binary->fragments);
    VECTOR_FREE(&binary->functions);
    VECTOR_FREE(&binary->secondary_entries);
    free(binary->first_fragment_of_page);
    binary->first_fragment_of_page = NULL;
}

/* A short gap that starts with padding is taken to be all padding. */
static uint64_t size_without_padding(const struct binary *binary, uint64_t start, uint64_t end)
{
    enum { LONGEST_PADDING = 64 };
    if (start >= end)
        return 0;
    struct insn insn;
    binary->arch->decode(code_at(binary, start), &insn);
    bool is_padding = insn.kind == INSN_NOP || insn.kind == INSN_TRAP;
    return is_padding && end - start < LONGEST_PADDING ? 0 : end - start;
}

struct code_coverage measure_code_coverage(const struct binary *binary)
{
    const struct image *image = &binary->image;
    const struct fragment *fragments = binary->fragments.items;
    struct code_coverage coverage = {0};
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (!section_is_code(section) || section_is_plt(image, section))
            continue;
        uint64_t at = section->sh_addr, end = at + section->sh_size;
        for (size_t i = COUNT_BELOW(fragments, binary->fragments.count, at);
             i < binary->fragments.count && fragments[i].address < end; i++) {
            coverage.code_size +=
                size_without_padding(binary, at, fragments[i].address) + fragments[i].size;
            coverage.bounded_size += fragments[i].size;
            at = fragments[i].address + fragments[i].size;
        }
        coverage.code_size += size_without_padding(binary, at, end);
    }
    return coverage;
}

/* Code at a fixed address below 2 GiB holds addresses as signed 32-bit numbers. */
uint64_t room_in_reach(const struct image *image)
{
    const uint64_t reach = UINT64_C(1) << 31;
    bool is_absolute = !image_is_relocatable(image) && image->end <= reach;
    uint64_t used = image->end - (is_absolute ? 0 : image->start);
    return reach - MINIMUM(used, reach);
}

uint32_t *rank_local_names(const struct binary *binary)
{
    const struct symbol_table *table = &binary->image.symtab;
    uint32_t *ranks = ALLOCATE(uint32_t, binary->fragments.count);
    uint32_t *symbol_ranks = rank_local_symbols(&binary->image, table);
    for (size_t i = 0; i < table->count; i++) {
        uint32_t index =
            symbol_ranks[i] ? fragment_at(binary, table->symbols[i].st_value) : NO_INDEX;
        if (index != NO_INDEX && binary->fragments.items[index].is_local &&
            binary->fragments.items[index].name == symbol_name(table, &table->symbols[i]))
            ranks[index] = symbol_ranks[i];
    }
    free(symbol_ranks);
    return ranks;
}
