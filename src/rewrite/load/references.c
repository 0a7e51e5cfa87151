#include "rewrite/load/references.h"

#include "base/sort.h"

#include <ctype.h>

enum { CHUNK_SIZE = 1 << 18, WORD = 8 };

struct finder {
    struct binary *binary;
    struct address_model model;
    VECTOR(struct code) chunks;
    reference_vector found[WORKER_LIMIT];
    reference_vector offset_lists[WORKER_LIMIT]; /* each from code to the list */
};

struct finder_worker {
    struct finder *finder;
    unsigned index;
};

static bool is_in_code(const struct image *image, uint64_t address)
{
    return address - image->code_start <= image->code_end - image->code_start;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Unwind tables are left out, because the output has tables of its own. */
static bool holds_program_data(const struct image *image, const Elf64_Shdr *section)
{
    const char *name = image_section_name(image, section);
    uint32_t type = section->sh_type;
    return (section->sh_flags & SHF_ALLOC) && !starts_with(name, ".eh_frame") &&
           !starts_with(name, ".gcc_except_table") && strcmp(name, ".sframe") != 0 &&
           (type == SHT_PROGBITS || type == SHT_NOTE || type == SHT_INIT_ARRAY ||
            type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY);
}

struct word_scan {
    const struct binary *binary;
    stored_address_visitor *visit;
    void *context;
};

/* Without relocations any word may be a pointer, at any alignment. In a section of code, that goes
 * for the bytes between functions, and for those that may be data. */
static void scan_words(void *context, size_t index, unsigned worker)
{
    const struct word_scan *scan = context;
    const struct binary *binary = scan->binary;
    const Elf64_Shdr *section = &binary->image.sections[index];
    if (!holds_program_data(&binary->image, section))
        return;
    struct cursor data = image_section_bytes(&binary->image, section);
    for (size_t at = 0; at + WORD <= data.size; at++) {
        uint64_t value = load_u64(data.data + at);
        if (value - binary->image.start > binary->image.end - binary->image.start)
            continue;
        uint32_t home = fragment_at(binary, section->sh_addr + at);
        if (home == NO_INDEX ||
            (binary->fragments.items[home].traits & (FRAGMENT_UNPROVEN | FRAGMENT_HAS_DATA)))
            scan->visit(scan->context, section->sh_addr + at, value, worker);
    }
}

void for_each_stored_address(const struct binary *binary, stored_address_visitor *visit,
                             void *context)
{
    const struct image *image = &binary->image;
    for (size_t i = 0; i < binary->relocations.count; i++) {
        const struct relocation *relocation = &binary->relocations.items[i];
        uint64_t value = relocation->value;
        if (relocation->kind == RELOCATION_SYMBOL)
            value += image->dynsym.symbols[relocation->symbol].st_value;
        if (relocation->kind != RELOCATION_OTHER)
            visit(context, relocation->address, value, 0);
    }
    if (!image_is_relocatable(image))
        parallel_for(image->section_count, 1, scan_words,
                     &(struct word_scan){binary, visit, context});
}

static bool is_end_of_section(const struct image *image, uint64_t address)
{
    const Elf64_Shdr *section = image_section_at(image, address - 1);
    return section && section->sh_addr + section->sh_size == address;
}

/* Data, or code without an unwind record, may start where a function ends. */
static bool marks_end_of_function(const struct binary *binary, uint64_t address)
{
    if (fragment_at(binary, address - 1) == NO_INDEX)
        return false;
    if (is_end_of_section(&binary->image, address))
        return !image_section_at(&binary->image, address);
    struct insn insn;
    binary->arch->decode(code_at(binary, address), &insn);
    return insn.kind == INSN_NOP || insn.kind == INSN_TRAP;
}

static void note_inner_address(struct finder *f, struct inner_reference reference, unsigned worker)
{
    uint32_t index = fragment_at(f->binary, reference.to);
    if (index == NO_INDEX ? marks_end_of_function(f->binary, reference.to)
                          : f->binary->fragments.items[index].address != reference.to)
        VECTOR_PUSH(&f->found[worker], reference);
}

static uint64_t self_relative_target(const uint8_t *word, uint64_t address)
{
    return address + (uint64_t)(int32_t)load_u32(word);
}

/* A switch table starts like a list of self-relative offsets, but leads into the function that
 * takes its address. */
static void note_data_address(struct finder *f, uint64_t from, uint64_t address, unsigned worker)
{
    const struct binary *binary = f->binary;
    struct cursor in = image_bytes_at(&binary->image, address);
    uint32_t target = address % 4 == 0 && in.size >= 4
                          ? fragment_at(binary, self_relative_target(in.data, address))
                          : NO_INDEX;
    if (target != NO_INDEX && target != fragment_at(binary, from))
        VECTOR_PUSH(&f->offset_lists[worker],
                    (struct inner_reference){.to = address, .from = from});
}

static bool is_end_of_string(const struct image *image, const struct inner_reference *word)
{
    enum { TEXT_BEFORE = 4 };
    struct cursor in = image_bytes_at(image, word->from - TEXT_BEFORE);
    unsigned length = 0;
    while (cursor_left(&in) > 0 && length < TEXT_BEFORE + WORD && isprint(cursor_u8(&in)))
        length++;
    return length > TEXT_BEFORE && word->to >> 8 * (length - TEXT_BEFORE - 1) >> 8 == 0;
}

/* Without relocations, numbers and strings may look like pointers. Pointers are aligned, except in
 * packed structures and in assembly. So an unaligned one needs more evidence: code takes its
 * address, or the word beside it points into the same function. */
static bool is_plausible_pointer(const struct binary *binary, const struct inner_reference *word)
{
    const struct image *image = &binary->image;
    const Elf64_Shdr *section = image_section_at(image, word->from);
    if (!section || bitmap_test(&binary->materialized, word->from))
        return true;
    if (word->from % WORD == 0 || (word->from - section->sh_addr) % WORD == 0)
        return !is_end_of_string(image, word);
    const uint64_t neighbours[] = {word->from - WORD, word->from + WORD};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        struct cursor in = image_bytes_at(image, neighbours[i]);
        if (fragment_at(binary, cursor_u64(&in) - 1) == fragment_at(binary, word->to - 1))
            return true;
    }
    return false;
}

static void note_stored_address(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    struct finder *f = context;
    bool is_certain = image_is_relocatable(&f->binary->image);
    if (is_in_code(&f->binary->image, to)) {
        bitmap_set(&f->binary->pointed_to, to);
        if (is_end_of_section(&f->binary->image, to))
            bitmap_set(&f->binary->address_taken, to);
        struct inner_reference word = {to, from, REFERRER_DATA, is_certain};
        if (is_certain || is_plausible_pointer(f->binary, &word))
            note_inner_address(f, word, worker);
    } else if (is_certain || from % WORD == 0) {
        note_data_address(f, from, to, worker);
    }
}

static void note_materialized_address(void *context, uint64_t from, uint64_t to,
                                      enum address_use use)
{
    const struct finder_worker *worker = context;
    const struct binary *binary = worker->finder->binary;
    if (use == ADDRESS_ACCESSED) {
        bitmap_set_range(&binary->referenced, to, to + binary->arch->insn_alignment);
        return;
    }
    bitmap_set(&binary->materialized, to);
    if (!is_in_code(&binary->image, to)) {
        if (bitmap_test(&binary->materialized, to))
            note_data_address(worker->finder, from, to, worker->index);
        return;
    }
    bitmap_set(&binary->referenced, to);
    bitmap_set(&binary->address_taken, to);
    if (use != ADDRESS_UNLIKELY)
        note_inner_address(worker->finder,
                           (struct inner_reference){to, from, REFERRER_CODE, use == ADDRESS_TAKEN},
                           worker->index);
}

static void scan_chunk(void *context, size_t index, unsigned worker)
{
    struct finder *f = context;
    f->binary->arch->find_addresses(f->chunks.items[index], &f->model, note_materialized_address,
                                    &(struct finder_worker){f, worker});
}

/* A chunk starts where a fragment does, so that no instruction or pair of them is cut in two. */
static void add_chunks(struct finder *f, struct code code)
{
    const struct binary *binary = f->binary;
    while (code.size > 0) {
        size_t next = COUNT_BELOW(binary->fragments.items, binary->fragments.count,
                                  code.address + CHUNK_SIZE);
        size_t size = code.size;
        if (next < binary->fragments.count)
            size = MINIMUM(size, binary->fragments.items[next].address - code.address);
        VECTOR_PUSH(&f->chunks, code_before(code, size));
        code = code_from(code, size);
    }
}

static void find_materialized_addresses(struct finder *f)
{
    const struct image *image = &f->binary->image;
    const Elf64_Dyn *entry = image_dynamic(image, DT_PLTGOT);
    const Elf64_Shdr *got = image_section(image, ".got.plt");
    got = got ? got : image_section(image, ".got");
    f->model = (struct address_model){
        .is_fixed = !image_is_relocatable(image),
        .global_offset_table = entry ? entry->d_un.d_ptr : (got ? got->sh_addr : 0),
    };
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++)
        if (section_is_code(section))
            add_chunks(f, (struct code){image->data + section->sh_offset, section->sh_addr,
                                        section->sh_size});
    parallel_for(f->chunks.count, 1, scan_chunk, f);
}

static void note_offset(struct finder *f, uint64_t from, uint64_t to)
{
    bitmap_set(&f->binary->pointed_to, to);
    bitmap_set(&f->binary->address_taken, to);
    note_inner_address(f, (struct inner_reference){to, from, REFERRER_DATA, false}, 0);
}

static bool is_compilers_data(const char *name)
{
    return starts_with(name, ".rodata") || starts_with(name, ".data") ||
           starts_with(name, ".got") || starts_with(name, ".ldata") ||
           starts_with(name, ".lrodata") || starts_with(name, ".tdata") ||
           starts_with(name, ".note.gnu") || strcmp(name, ".interp") == 0;
}

/* Assembly lists its labels by their distance from the entry, as `.long label - .`, which needs no
 * relocation. Any word of a section with a name of its own may be such an entry. */
static void find_offsets_in_own_section(struct finder *f, const Elf64_Shdr *section)
{
    struct cursor data = image_section_bytes(&f->binary->image, section);
    for (size_t at = 0; at + 4 <= data.size; at += 4) {
        uint64_t from = section->sh_addr + at;
        if (load_u32(data.data + at) == 0)
            continue;
        note_offset(f, from, self_relative_target(data.data + at, from));
        if (f->model.is_fixed)
            note_offset(f, from, load_u32(data.data + at));
    }
}

static bool starts_instruction(const struct binary *binary, uint32_t index, uint64_t address)
{
    enum { LONGEST_SWEEP = 4096 };
    const struct fragment *fragment = &binary->fragments.items[index];
    struct code code = {fragment->bytes, fragment->address, fragment->size};
    /* A sweep from a wrong place falls into step within a few instructions. */
    if (address - code.address > LONGEST_SWEEP)
        code = code_from(code, (address - code.address - LONGEST_SWEEP) & ~UINT64_C(3));
    for (struct insn insn; code.address < address; code = code_from(code, insn.size))
        binary->arch->decode(code, &insn);
    return code.address == address;
}

/* Among the compiler's data, such a list starts at an address that the program holds, and ends at
 * the next one that code materializes. An entry is a pair that leads into one function: a fault and
 * its recovery, or the ends of a range. A word whose address code takes may be an entry by itself.
 */
static void follow_offset_list(struct finder *f, const struct inner_reference *list)
{
    enum { ENTRY_SIZE_LIMIT = 16 };
    const struct binary *binary = f->binary;
    const Elf64_Shdr *section = image_section_at(&binary->image, list->to);
    if (!section || !holds_program_data(&binary->image, section))
        return;
    const uint8_t *data = image_bytes_at(&binary->image, list->to).data;
    uint64_t end =
        bitmap_find(&binary->materialized, list->to + 1, section->sh_addr + section->sh_size, true);
    if (fragment_at(binary, list->from) != NO_INDEX)
        note_offset(f, list->to, self_relative_target(data, list->to));
    for (uint64_t at = list->to, last = at; at + 8 <= end && at <= last + ENTRY_SIZE_LIMIT;
         at += 4) {
        uint64_t first = self_relative_target(data + (at - list->to), at);
        uint64_t second = self_relative_target(data + (at - list->to) + 4, at + 4);
        uint32_t fragment = fragment_at(binary, first);
        if (fragment != NO_INDEX && fragment == fragment_at(binary, second) &&
            fragment != fragment_at(binary, list->from) &&
            starts_instruction(binary, fragment, first) &&
            starts_instruction(binary, fragment, second)) {
            note_offset(f, at, first);
            note_offset(f, at + 4, second);
            last = at;
        }
    }
}

static void find_offsets(struct finder *f)
{
    const struct image *image = &f->binary->image;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (holds_program_data(image, section) && !section_is_code(section) &&
            (section->sh_type == SHT_PROGBITS || section->sh_type == SHT_NOTE) &&
            !is_compilers_data(image_section_name(image, section)))
            find_offsets_in_own_section(f, section);
    }
    reference_vector *lists = &f->offset_lists[0];
    for (unsigned worker = 1; worker < WORKER_LIMIT; worker++)
        VECTOR_APPEND(lists, f->offset_lists[worker].items, f->offset_lists[worker].count);
    VECTOR_SORT_BY_KEY(lists);
    for (size_t i = 0; i < lists->count; i++)
        follow_offset_list(f, &lists->items[i]);
}

/* Inferred bounds may separate a case of a switch from its jump, so that no graph shows the way to
 * it. A table that such code could use starts at an address that code materializes. */
static void mark_possible_cases(const struct binary *binary, const Elf64_Shdr *section)
{
    const uint8_t *data = image_section_bytes(&binary->image, section).data;
    uint64_t start = section->sh_addr, end = start + section->sh_size;
    for (uint64_t table = bitmap_find(&binary->materialized, start, end, true), next; table < end;
         table = next) {
        next = bitmap_find(&binary->materialized, table + 1, end, true);
        for (uint64_t at = table; at + 4 <= next; at += 4) {
            uint64_t target = self_relative_target(data + (at - start), table);
            if (!is_in_code(&binary->image, target))
                break;
            uint32_t home = fragment_at(binary, target);
            if (home != NO_INDEX && (binary->fragments.items[home].traits & FRAGMENT_INFERRED))
                bitmap_set(&binary->referenced, target);
        }
    }
}

static void find_possible_cases(const struct binary *binary)
{
    const struct image *image = &binary->image;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++)
        if (holds_program_data(image, section) && !(section->sh_flags & (SHF_WRITE | SHF_TLS)))
            mark_possible_cases(binary, section);
}

/* Another module can name an exported symbol. A function symbol inside a function is an entry. */
static void find_exported_addresses(struct finder *f)
{
    const struct image *image = &f->binary->image;
    for (size_t i = 1; i < image->dynsym.count; i++) {
        const Elf64_Sym *symbol = &image->dynsym.symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (!symbol_is_in_code(image, symbol) || type == STT_SECTION)
            continue;
        bitmap_set(&f->binary->address_taken, symbol->st_value);
        if (type != STT_FUNC && type != STT_GNU_IFUNC)
            note_inner_address(
                f, (struct inner_reference){symbol->st_value, 0, REFERRER_EXPORT, true}, 0);
    }
}

void find_address_references(struct binary *binary)
{
    struct finder *f = ALLOCATE(struct finder, 1);
    f->binary = binary;
    find_materialized_addresses(f);
    for_each_stored_address(binary, note_stored_address, f);
    find_offsets(f);
    find_exported_addresses(f);
    if (binary->has_inferred_code)
        find_possible_cases(binary);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        VECTOR_APPEND(&binary->inner_references, f->found[worker].items, f->found[worker].count);
        VECTOR_FREE(&f->found[worker]);
        VECTOR_FREE(&f->offset_lists[worker]);
    }
    VECTOR_SORT_BY_KEY(&binary->inner_references);
    VECTOR_FREE(&f->chunks);
    free(f);
}
