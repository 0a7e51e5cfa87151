/* Pins the functions that a table of the file names, where the kernel, the loader or a runtime
 * looks addresses up or writes into code. A pinned function gets no copy and no patch. */
#include "rewrite/load/pinning.h"

#include "base/sort.h"
#include "rewrite/load/scan.h"

static void pin(struct binary *binary, uint64_t address, enum reason reason)
{
    const struct function *function = function_at(binary, address);
    if (function)
        binary->functions.items[function_index(binary, function)].reason = reason;
}

/* Restartable sequences and LLVM's stack and fault maps give an address and offsets from it. The
 * address may be the function's start, which alone would not pin it. */
static void pin_mapped_functions(struct binary *binary, const char *section_name)
{
    const struct image *image = &binary->image;
    const Elf64_Shdr *section = image_section(image, section_name);
    for (uint64_t offset = 0; offset < image_section_bytes(image, section).size; offset++) {
        const struct relocation *relocation =
            find_relocation(&binary->relocations, section->sh_addr + offset);
        uint64_t address, place;
        if (relocation && relocation->kind == RELOCATION_SYMBOL)
            pin(binary, image->dynsym.symbols[relocation->symbol].st_value,
                REASON_LOOKS_AT_ADDRESSES);
        else if (read_pointer(image, &binary->relocations, section->sh_addr + offset, &address,
                              &place))
            pin(binary, address, REASON_LOOKS_AT_ADDRESSES);
    }
}

/* With __start_NAME and __stop_NAME, a program tests whether a program counter lies in a section.
 */
static void pin_bounded_sections(struct binary *binary)
{
    const struct image *image = &binary->image;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        uint64_t end = section->sh_addr + section->sh_size;
        if (!section_is_code(section) || *image_section_name(image, section) == '.' ||
            !bitmap_test(&binary->address_taken, end))
            continue;
        for (size_t i =
                 COUNT_BELOW(binary->fragments.items, binary->fragments.count, section->sh_addr);
             i < binary->fragments.count && binary->fragments.items[i].address < end; i++)
            pin(binary, binary->fragments.items[i].address, REASON_LOOKS_AT_ADDRESSES);
    }
}

void mark_mapped_data(const struct binary *binary, const struct bitmap *data)
{
    const struct arch *arch = binary->arch;
    const struct image *image = &binary->image;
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
            bitmap_set_range(data, marks.items[i].key,
                             i + 1 < marks.count ? marks.items[i + 1].key : image->code_end);
    VECTOR_FREE(&marks);
}

/* The nops of -fpatchable-function-entry may start before the function does. */
static void pin_patchable_functions(struct binary *binary)
{
    enum { LONGEST_PREFIX = 64, SLED_SIZE = 32 };
    const struct image *image = &binary->image;
    const Elf64_Shdr *section = image_section(image, "__patchable_function_entries");
    for (uint64_t offset = 0; offset < image_section_bytes(image, section).size; offset += 8) {
        uint64_t start, place;
        if (!read_pointer(image, &binary->relocations, section->sh_addr + offset, &start, &place))
            continue;
        uint64_t entry = start;
        while (entry - start < LONGEST_PREFIX && !function_at(binary, entry))
            entry++;
        bitmap_set_range(&binary->referenced, start, entry);
        pin(binary, entry, REASON_PATCHABLE);
    }
    /* XRay lists each of its sleds by the distance to it. */
    section = image_section(image, "xray_instr_map");
    struct cursor sleds = image_section_bytes(image, section);
    for (size_t offset = 0; offset + SLED_SIZE <= sleds.size; offset += SLED_SIZE)
        pin(binary, section->sh_addr + offset + load_u64(sleds.data + offset), REASON_PATCHABLE);
}

struct branch_targets {
    const struct binary *binary;
    struct bitmap wanted, found;
};

/* Any two bytes may look like a short jump, and assemblers put jumps into padding. */
static void note_branch_target(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    (void)worker;
    const struct branch_targets *targets = context;
    const struct binary *binary = targets->binary;
    uint32_t source = bitmap_test(&targets->wanted, to) ? fragment_at(binary, from) : NO_INDEX;
    if (source == NO_INDEX || source == fragment_at(binary, to) ||
        (binary->fragments.items[source].traits & FRAGMENT_UNPROVEN))
        return;
    struct insn insn;
    binary->arch->decode(code_at(binary, from), &insn);
    if (insn.kind == INSN_CALL || (insn.kind == INSN_JUMP && insn.size > 2))
        bitmap_set(&targets->found, to);
}

/* If a function runs although nothing refers to it, the program has computed its address. */
static void pin_unreferenced_functions(struct binary *binary)
{
    const struct image *image = &binary->image;
    struct branch_targets targets = {binary, bitmap_make(image->code_start, image->code_end),
                                     bitmap_make(image->code_start, image->code_end)};
    for (size_t i = 0; i < binary->functions.count; i++) {
        const struct fragment *first = function_part(binary, &binary->functions.items[i], 0);
        if (!(first->traits & FRAGMENT_INFERRED) &&
            !bitmap_test(&binary->pointed_to, first->address) &&
            !bitmap_test(&binary->address_taken, first->address))
            bitmap_set(&targets.wanted, first->address);
    }
    scan_code(binary, NULL, image->code_start, image->code_end, note_branch_target, &targets);
    for (size_t i = 0; i < binary->functions.count; i++) {
        uint64_t start = function_address(binary, &binary->functions.items[i]);
        if (bitmap_test(&targets.wanted, start) && !bitmap_test(&targets.found, start))
            pin(binary, start, REASON_LOOKS_AT_ADDRESSES);
    }
    bitmap_free(&targets.wanted);
    bitmap_free(&targets.found);
}

/* V8 finds its built-in code by offsets from one address, copies it, and looks return addresses up
 * in it. Some built-ins have unwind records, and a stripped file has no names for them. */
static void pin_v8_builtins(struct binary *binary)
{
    for (size_t i = 0; i < binary->fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[i];
        if (fragment->name && (strncmp(fragment->name, "Builtins_", 9) == 0 ||
                               strncmp(fragment->name, "v8_Default_embedded_blob", 24) == 0))
            pin(binary, fragment->address, REASON_LOOKS_AT_ADDRESSES);
    }
    if (binary->contains_v8)
        pin_unreferenced_functions(binary);
}

static void pin_functions_without_records(struct binary *binary)
{
    const struct arch *arch = binary->arch;
    for (size_t i = 0; i < binary->functions.count; i++) {
        struct function *function = &binary->functions.items[i];
        const struct fragment *first = function_part(binary, function, 0);
        if (first->traits & FRAGMENT_ENTERED_UNSEEN)
            function->reason = REASON_ENTERED_UNSEEN;
        else if (first->traits & FRAGMENT_BEFORE_LABEL)
            function->reason = REASON_LOOKS_AT_ADDRESSES;
        else if (first->fde == NO_INDEX && first->size >= arch->signal_return_size &&
                 memcmp(first->bytes, arch->signal_return, arch->signal_return_size) == 0)
            function->reason = REASON_SIGNAL_FRAME;
    }
}

/* Compiled code calls the rest of its program every few functions. A long stretch that never does
 * is a runtime's own, such as V8's built-ins, which the runtime may move, check, or search for
 * return addresses. */
static void pin_unconnected_stretches(struct binary *binary)
{
    enum { LONG_STRETCH = 64 << 10 };
    const struct fragment *fragments = binary->fragments.items;
    uint64_t start = binary->image.code_start;
    for (size_t i = 0, first = 0, count = binary->fragments.count; i <= count; i++) {
        if (i < count && ((fragments[i].traits & FRAGMENT_UNPROVEN) ||
                          (!(fragments[i].traits & FRAGMENT_INFERRED) &&
                           binary->functions.items[fragments[i].function].reason)))
            continue;
        uint64_t end = i < count ? fragments[i].address : binary->image.code_end;
        for (; end - start >= LONG_STRETCH && first < i; first++)
            if (fragments[first].traits & FRAGMENT_UNPROVEN)
                pin(binary, fragments[first].address, REASON_UNCONNECTED);
        first = i + 1;
        start = i < count ? end + fragments[i].size : end;
    }
}

void pin_listed_functions(struct binary *binary)
{
    const relocation_vector *relocations = &binary->relocations;
    for (size_t i = COUNT_BELOW(relocations->items, relocations->count, binary->image.code_start);
         i < relocations->count && relocations->items[i].address < binary->image.code_end; i++) {
        pin(binary, relocations->items[i].address, REASON_RELOCATED_CODE);
        bitmap_set_range(&binary->referenced, relocations->items[i].address,
                         relocations->items[i].address + 8);
    }
    pin_mapped_functions(binary, "__rseq_cs");
    pin_mapped_functions(binary, ".llvm_stackmaps");
    pin_mapped_functions(binary, ".llvm_faultmaps");
    pin_bounded_sections(binary);
    /* No patch may cover data, even if it decodes as code. */
    mark_mapped_data(binary, &binary->referenced);
    pin_patchable_functions(binary);
    pin_v8_builtins(binary);
    pin_functions_without_records(binary);
    pin_unconnected_stretches(binary);
}
