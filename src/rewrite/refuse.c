/* Programs and functions that would notice running from a copy. */
#include "base/sort.h"
#include "elf/sections.h"
#include "rewrite/program.h"

static bool defines(const struct symbol_table *table, const char *name)
{
    for (size_t i = 1; i < table->count; i++) {
        const char *found = symbol_name(table, &table->symbols[i]);
        if (*found == *name && table->symbols[i].st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

static bool has_symbol(const struct image *image, const char *name)
{
    return defines(image->symtab.count ? &image->symtab : &image->dynsym, name);
}

/* Whether .rodata has the string FIRST SECOND. It is in two parts so that hone lacks it. */
static bool has_string(const struct image *image, const char *first, const char *second)
{
    struct cursor data = image_section_bytes(image, image_section(image, ".rodata"));
    char *joined = format_string("%s%s", first, second);
    bool found = data.size && memmem(data.data, data.size, joined, strlen(joined) + 1);
    free(joined);
    return found;
}

static const char *runtime_that_reads_return_addresses(const struct image *image)
{
    if (image_section(image, ".gopclntab") || image_section(image, ".go.buildinfo") ||
        image_section(image, ".note.go.buildid"))
        return "Go";
    bool is_stripped = image->symtab.count == 0;
    if (has_symbol(image, "caml_frametable") || has_symbol(image, "caml_start_program") ||
        (is_stripped && has_string(image, "OCAML", "RUNPARAM") &&
         has_string(image, "Stack_", "overflow")))
        return "OCaml";
    if (has_symbol(image, "stg_upd_frame_info") ||
        (is_stripped && has_string(image, "GHC", "RTS") && has_string(image, "--", "RTS")))
        return "GHC";
    return NULL;
}

bool check_rewritable(const struct program *program, struct error *err)
{
    const struct image *image = &program->image;
    if (image_section(image, SECTION_CODE))
        return FAIL(err, image->path, "start from the original binary",
                    "it is hone's own output: it has already been %s",
                    image_section(image, SECTION_COUNTERS) ? "instrumented" : "optimized");
    const char *runtime = runtime_that_reads_return_addresses(image);
    if (runtime)
        return FAIL(err, image->path, "use that compiler's own profile-guided optimization",
                    "it is a %s program, whose runtime looks up return addresses in tables of its "
                    "own and would not find a copy's",
                    runtime);
    if (!image_segment(image, PT_INTERP) && image_is_relocatable(image) &&
        defines(&image->dynsym, "_rtld_global"))
        return FAIL(err, image->path, "name a program or another library",
                    "it is the dynamic loader, which runs before anything is relocated");
    return true;
}

static void leave(struct program *program, uint64_t address, enum reason reason)
{
    struct function *function = function_at(program, address);
    if (function)
        function->reason = reason;
}

/* Restartable sequences and LLVM's stack and fault maps give an address and offsets from it. The
 * address may be the function's start, which alone would not pin it. */
static void leave_mapped_functions(struct program *program, const char *section_name)
{
    const struct image *image = &program->image;
    const Elf64_Shdr *section = image_section(image, section_name);
    for (uint64_t offset = 0; offset < image_section_bytes(image, section).size; offset++) {
        const struct slot *slot = find_slot(&program->slots, section->sh_addr + offset);
        uint64_t address, place;
        if (slot && slot->kind == SLOT_SYMBOL)
            leave(program, image->dynsym.symbols[slot->symbol].st_value, REASON_LOOKS_AT_ADDRESSES);
        else if (read_pointer(image, &program->slots, section->sh_addr + offset, &address, &place))
            leave(program, address, REASON_LOOKS_AT_ADDRESSES);
    }
}

/* With __start_NAME and __stop_NAME, a program tests whether a program counter lies in a section.
 */
static void leave_bounded_sections(struct program *program)
{
    const struct image *image = &program->image;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        uint64_t end = section->sh_addr + section->sh_size;
        if (!section_is_code(section) || *image_section_name(image, section) == '.' ||
            !bitmap_test(&program->address_taken, end))
            continue;
        for (size_t i =
                 COUNT_BELOW(program->fragments.items, program->fragments.count, section->sh_addr);
             i < program->fragments.count && program->fragments.items[i].address < end; i++)
            leave(program, program->fragments.items[i].address, REASON_LOOKS_AT_ADDRESSES);
    }
}

/* What the assembler knew to be data gets no patch, whatever it looks like. */
static void protect_mapped_data(struct program *program)
{
    const struct arch *arch = program->arch;
    const struct image *image = &program->image;
    VECTOR(struct sort_entry) marks = {0}; /* with whether data starts there */
    for (size_t i = 1; arch->data_symbol && i < image->symtab.count; i++) {
        const Elf64_Sym *symbol = &image->symtab.symbols[i];
        if (symbol->st_info != ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE) ||
            symbol->st_value - image->code_start >= image->code_end - image->code_start)
            continue;
        const char *name = symbol_name(&image->symtab, symbol);
        bool is_data = strncmp(name, arch->data_symbol, strlen(arch->data_symbol)) == 0;
        if (symbol->st_shndx < image->section_count &&
            section_is_code(&image->sections[symbol->st_shndx]) &&
            (is_data || strncmp(name, arch->code_symbol, strlen(arch->code_symbol)) == 0))
            VECTOR_PUSH(&marks, (struct sort_entry){symbol->st_value, is_data});
    }
    VECTOR_SORT_BY_KEY(&marks);
    for (size_t i = 0; i < marks.count; i++)
        if (marks.items[i].index)
            bitmap_set_range(&program->referenced, marks.items[i].key,
                             i + 1 < marks.count ? marks.items[i + 1].key : image->code_end);
    VECTOR_FREE(&marks);
}

/* The nops may start before the function does. */
static void leave_patchable_functions(struct program *program)
{
    enum { LONGEST_PREFIX = 64, SLED_SIZE = 32 };
    const struct image *image = &program->image;
    const Elf64_Shdr *section = image_section(image, "__patchable_function_entries");
    for (uint64_t offset = 0; offset < image_section_bytes(image, section).size; offset += 8) {
        uint64_t start, place;
        if (!read_pointer(image, &program->slots, section->sh_addr + offset, &start, &place))
            continue;
        uint64_t entry = start;
        while (entry - start < LONGEST_PREFIX && !function_at(program, entry))
            entry++;
        bitmap_set_range(&program->referenced, start, entry);
        leave(program, entry, REASON_PATCHABLE);
    }
    /* XRay lists each of its sleds by the distance to it. */
    section = image_section(image, "xray_instr_map");
    struct cursor sleds = image_section_bytes(image, section);
    for (size_t offset = 0; offset + SLED_SIZE <= sleds.size; offset += SLED_SIZE)
        leave(program, section->sh_addr + offset + load_u64(sleds.data + offset), REASON_PATCHABLE);
}

void leave_sensitive_functions(struct program *program)
{
    const slot_vector *slots = &program->slots;
    for (size_t i = COUNT_BELOW(slots->items, slots->count, program->image.code_start);
         i < slots->count && slots->items[i].address < program->image.code_end; i++) {
        leave(program, slots->items[i].address, REASON_RELOCATED_CODE);
        bitmap_set_range(&program->referenced, slots->items[i].address,
                         slots->items[i].address + 8);
    }
    leave_mapped_functions(program, "__rseq_cs");
    leave_mapped_functions(program, ".llvm_stackmaps");
    leave_mapped_functions(program, ".llvm_faultmaps");
    leave_bounded_sections(program);
    protect_mapped_data(program);
    leave_patchable_functions(program);
    /* V8 finds its built-in code by address, and copies it. */
    for (size_t i = 0; i < program->fragments.count; i++) {
        const struct fragment *fragment = &program->fragments.items[i];
        if (fragment->name && (strncmp(fragment->name, "Builtins_", 9) == 0 ||
                               strncmp(fragment->name, "v8_Default_embedded_blob", 24) == 0))
            leave(program, fragment->address, REASON_LOOKS_AT_ADDRESSES);
    }
}
