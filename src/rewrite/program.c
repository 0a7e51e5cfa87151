#include "rewrite/program.h"

#include "base/sort.h"
#include "elf/bolt_names.h"

const char *reason_text(enum reason reason)
{
    static const char *const texts[REASON_COUNT] = {
        [REASON_NONE] = "",
        [REASON_UNKNOWN_CODE] = "neither an unwind record nor a symbol bounds it",
        [REASON_STUB] = "it is a stub that the linker made",
        [REASON_SKIPPED] = "excluded by --skip or --only",
        [REASON_OVER_LIMIT] = "beyond --max-functions",
        [REASON_OVERLAP] = "its unwind record overlaps another",
        [REASON_SIGNAL_FRAME] = "it returns from signal handlers",
        [REASON_UNWIND_RULES] = "its unwind rules cannot be moved",
        [REASON_EXCEPTION_TABLE] = "its exception table has an unknown form",
        [REASON_RELOCATED_CODE] = "the loader writes into its code",
        [REASON_LOOKS_AT_ADDRESSES] = "the program or the kernel looks up addresses within it",
        [REASON_PATCHABLE] = "it was built to be patched while it runs",
        [REASON_UNMOVABLE_ENTRY] = "its first instruction has to run where it is",
        [REASON_TOO_LARGE] = "it is larger than 256 MiB",
        [REASON_OUT_OF_REACH] = "a copy could not reach all that it refers to",
        [REASON_NOT_COUNTED] = "the counting copy had no counters in it",
        [REASON_RARELY_RUN] = "it ran too rarely to be worth a copy",
        [REASON_BYPASSED] =
            "it is called through pointers, and a jump to a copy would not fit or not pay",
    };
    return texts[reason];
}

static bool read_frames(struct program *program, struct error *err)
{
    const struct image *image = &program->image;
    const Elf64_Shdr *section = image_section(image, ".eh_frame");
    if (!section || !(section->sh_flags & SHF_ALLOC)) {
        if (image_segment(image, PT_GNU_EH_FRAME))
            return FAIL(err, image->path, "use the file as the linker wrote it",
                        "it has an unwind index but no .eh_frame section");
        return true;
    }
    size_t slot = COUNT_BELOW(program->slots.items, program->slots.count, section->sh_addr);
    if (slot < program->slots.count &&
        program->slots.items[slot].address - section->sh_addr < section->sh_size)
        return FAIL(err, image->path, "compile all of it with -fPIC",
                    "the loader writes into its unwind tables");
    struct cursor bytes = image_section_bytes(image, section);
    return frames_read(&program->frames, bytes.data, bytes.size, section->sh_addr, image->path,
                       err);
}

bool program_open(struct program *program, const char *path, const void *data, size_t size,
                  struct error *err)
{
    *program = (struct program){0};
    const struct image *image = &program->image;
    if (!image_parse(&program->image, path, data, size, err))
        return false;
    program->arch = arch_for(image, err);
    if (!program->arch || !check_rewritable(program, err) ||
        !read_slots(image, &program->arch->relocations, &program->slots, err) ||
        !read_frames(program, err))
        return false;
    program->pointed_to = bitmap_make(image->code_start, image->code_end + 1);
    program->referenced = bitmap_make(image->code_start, image->code_end);
    program->address_taken = bitmap_make(image->code_start, image->code_end + 1);
    program->decoded = bitmap_make(image->code_start, image->code_end);
    program->materialized = bitmap_make(image->start, image->end);
    discover_functions(program);
    leave_sensitive_functions(program);
    return true;
}

void program_forget_references(struct program *program)
{
    bitmap_free(&program->pointed_to);
    bitmap_free(&program->referenced);
    bitmap_free(&program->decoded);
    bitmap_free(&program->address_taken);
    bitmap_free(&program->materialized);
    VECTOR_FREE(&program->inner_references);
}

void program_close(struct program *program)
{
    frames_free(&program->frames);
    VECTOR_FREE(&program->slots);
    VECTOR_FREE(&program->fragments);
    VECTOR_FREE(&program->functions);
    VECTOR_FREE(&program->roots);
    program_forget_references(program);
    free(program->first_fragment_of_page);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        arena_free(&program->arenas[i]);
}

/* A short gap that starts with padding is taken to be all padding. */
static uint64_t size_without_padding(const struct program *program, uint64_t start, uint64_t end)
{
    enum { LONGEST_PADDING = 64 };
    if (start >= end)
        return 0;
    struct insn insn;
    program->arch->decode(program_code_at(program, start), &insn);
    bool is_padding = insn.kind == INSN_NOP || insn.kind == INSN_TRAP;
    return is_padding && end - start < LONGEST_PADDING ? 0 : end - start;
}

struct code_coverage measure_code_coverage(const struct program *program)
{
    const struct image *image = &program->image;
    const struct fragment *fragments = program->fragments.items;
    struct code_coverage coverage = {0};
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (!section_is_code(section) || section_is_plt(image, section))
            continue;
        uint64_t at = section->sh_addr, end = at + section->sh_size;
        for (size_t i = COUNT_BELOW(fragments, program->fragments.count, at);
             i < program->fragments.count && fragments[i].address < end; i++) {
            coverage.code_size +=
                size_without_padding(program, at, fragments[i].address) + fragments[i].size;
            coverage.bounded_size += fragments[i].size;
            at = fragments[i].address + fragments[i].size;
        }
        coverage.code_size += size_without_padding(program, at, end);
    }
    return coverage;
}

uint32_t *rank_local_names(const struct program *program)
{
    const struct symbol_table *table = &program->image.symtab;
    uint32_t *ranks = ALLOCATE(uint32_t, program->fragments.count);
    uint32_t *symbol_ranks = rank_local_symbols(&program->image, table);
    for (size_t i = 0; i < table->count; i++) {
        uint32_t index =
            symbol_ranks[i] ? fragment_at(program, table->symbols[i].st_value) : NO_INDEX;
        if (index != NO_INDEX && program->fragments.items[index].is_local &&
            program->fragments.items[index].name == symbol_name(table, &table->symbols[i]))
            ranks[index] = symbol_ranks[i];
    }
    free(symbol_ranks);
    return ranks;
}
