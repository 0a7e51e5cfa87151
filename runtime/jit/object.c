#include "jit/object.h"

#include "base/sort.h"

#include <errno.h>

struct object_function {
    uint64_t address, size;
    uint64_t section_end;
    const char *name;
    bool local;
};

struct image {
    struct cursor bytes;
    struct fallible_buffer sections; /* Elf64_Shdr, aligned */
    size_t section_count;
    struct cursor section_names, symbols, symbol_names, symbol_sections;
    bool relocatable;
};

static const Elf64_Shdr *section_at(const struct image *image, uint64_t index)
{
    static const Elf64_Shdr none;
    return index < image->section_count ? &FALLIBLE_ITEMS(&image->sections, Elf64_Shdr)[index]
                                        : &none;
}

static struct cursor contents(const struct image *image, const Elf64_Shdr *section)
{
    struct cursor in = image->bytes;
    if (section->sh_type == SHT_NOBITS || (section->sh_flags & SHF_COMPRESSED))
        return cursor_make(NULL, 0);
    cursor_seek(&in, section->sh_offset);
    return cursor_slice(&in, section->sh_size);
}

static bool read_entry(struct cursor table, uint64_t index, void *entry, size_t size)
{
    cursor_seek(&table, index * size);
    const uint8_t *bytes = cursor_bytes(&table, size);
    if (bytes)
        memcpy(entry, bytes, size);
    return bytes != NULL;
}

static bool read_section_headers(struct image *image)
{
    Elf64_Ehdr header;
    if (!read_entry(image->bytes, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != HOST_MACHINE || header.e_shentsize != sizeof(Elf64_Shdr))
        return false;
    struct cursor in = image->bytes;
    cursor_seek(&in, header.e_shoff);
    struct cursor table = cursor_slice(&in, cursor_left(&in));
    /* Numbers too large for the file's header stand in the first section's. */
    Elf64_Shdr first;
    if (!read_entry(table, 0, &first, sizeof first))
        return false;
    uint64_t count = header.e_shnum ? header.e_shnum : first.sh_size;
    if (count > table.size / sizeof first)
        return false;
    fallible_add(&image->sections, table.data, count * sizeof first);
    image->section_count = FALLIBLE_COUNT(&image->sections, Elf64_Shdr);
    image->relocatable = header.e_type == ET_REL;
    uint64_t names = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    image->section_names = contents(image, section_at(image, names));
    return !image->section_names.failed;
}

static bool find_symbol_table(struct image *image)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const Elf64_Shdr *section = section_at(image, i);
        if (section->sh_type == SHT_SYMTAB_SHNDX)
            image->symbol_sections = contents(image, section);
        if (section->sh_type == SHT_SYMTAB ||
            (section->sh_type == SHT_DYNSYM && !image->symbols.data)) {
            image->symbols = contents(image, section);
            image->symbol_names = contents(image, section_at(image, section->sh_link));
        }
    }
    return !image->symbols.failed && !image->symbol_names.failed;
}

/* Makes st_value an address, or an offset in a section of DWARF. NULL past the table's end. */
static const Elf64_Shdr *read_symbol(const struct image *image, uint64_t index, Elf64_Sym *symbol)
{
    if (!read_entry(image->symbols, index, symbol, sizeof *symbol))
        return NULL;
    uint32_t number = symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx : SHN_UNDEF;
    if (symbol->st_shndx == SHN_XINDEX)
        read_entry(image->symbol_sections, index, &number, sizeof number);
    const Elf64_Shdr *section = section_at(image, number);
    if (image->relocatable && (section->sh_flags & SHF_ALLOC))
        symbol->st_value += section->sh_addr;
    return section;
}

/* Of several names for one function, keeps a global one. A size of 0 reaches to the next. */
static void settle_functions(struct fallible_buffer *functions)
{
    fallible_sort_by_key(functions, sizeof(struct object_function));
    struct object_function *items = FALLIBLE_ITEMS(functions, struct object_function);
    size_t count = FALLIBLE_COUNT(functions, struct object_function), kept = 0;
    for (size_t i = 0; i < count;) {
        struct object_function best = items[i];
        while (++i < count && items[i].address == best.address)
            if (items[i].size > best.size || (items[i].size == best.size && best.local))
                best = items[i];
        uint64_t end = i < count ? MINIMUM(items[i].address, best.section_end) : best.section_end;
        if (best.size == 0)
            best.size = end - best.address;
        if (best.size < CODE_SIZE_LIMIT)
            items[kept++] = best;
    }
    functions->size = kept * sizeof *items;
}

static void read_functions(const struct image *image, struct fallible_buffer *functions)
{
    Elf64_Sym symbol;
    const Elf64_Shdr *section;
    for (uint64_t i = 1; (section = read_symbol(image, i, &symbol)); i++) {
        uint8_t type = ELF64_ST_TYPE(symbol.st_info);
        const char *name = cursor_string_at(image->symbol_names, symbol.st_name);
        bool loaded = (section->sh_flags & SHF_EXECINSTR) && section->sh_addr != 0;
        uint64_t offset = symbol.st_value - section->sh_addr;
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && *name && loaded && symbol.st_value &&
            range_fits(offset, MAXIMUM(symbol.st_size, 1), section->sh_size))
            FALLIBLE_PUSH(functions, struct object_function, symbol.st_value, symbol.st_size,
                          section->sh_addr + section->sh_size, name,
                          ELF64_ST_BIND(symbol.st_info) == STB_LOCAL);
    }
    settle_functions(functions);
}

/* The types that DWARF and .eh_frame use. The two machines' numbers do not overlap. */
static size_t relocation_size(uint32_t type, bool *pc_relative)
{
    *pc_relative = type == R_X86_64_PC32 || type == R_X86_64_PC64 || type == R_AARCH64_PREL32 ||
                   type == R_AARCH64_PREL64;
    if (type == R_X86_64_64 || type == R_X86_64_PC64 || type == R_AARCH64_ABS64 ||
        type == R_AARCH64_PREL64)
        return 8;
    return *pc_relative || type == R_X86_64_32 || type == R_AARCH64_ABS32 ? 4 : 0;
}

/* Addends are explicit, so it does no harm if the JIT has applied these already. */
static void relocate(const struct image *image, struct cursor relocations,
                     struct fallible_buffer *bytes, uint64_t address)
{
    Elf64_Rela relocation;
    for (uint64_t i = 0; read_entry(relocations, i, &relocation, sizeof relocation); i++) {
        Elf64_Sym symbol;
        bool pc_relative;
        size_t size = relocation_size(ELF64_R_TYPE(relocation.r_info), &pc_relative);
        if (!read_symbol(image, ELF64_R_SYM(relocation.r_info), &symbol) ||
            !range_fits(relocation.r_offset, size, bytes->size))
            continue;
        uint64_t value = symbol.st_value + (uint64_t)relocation.r_addend -
                         (pc_relative ? address + relocation.r_offset : 0);
        fallible_set(bytes, relocation.r_offset, &value, size);
    }
}

/* Empty if the section is missing. Pc-relative values in it count from `address`. */
static struct cursor relocated_section(struct object *object, const struct image *image,
                                       const char *name, uint64_t *address)
{
    size_t index = 1;
    while (index < image->section_count &&
           strcmp(cursor_string_at(image->section_names, section_at(image, index)->sh_name),
                  name) != 0)
        index++;
    struct cursor original = contents(image, section_at(image, index));
    /* A section that was not loaded is taken to be near the code, as 32-bit offsets must reach. */
    *address = section_at(image, index)->sh_addr;
    if (image->relocatable && *address == 0)
        *address = FALLIBLE_ITEMS(&object->functions, struct object_function)->address;
    for (size_t i = 1; i < image->section_count && image->relocatable && original.size; i++) {
        const Elf64_Shdr *table = section_at(image, i);
        if (table->sh_type != SHT_RELA || table->sh_info != index)
            continue;
        struct fallible_buffer *copy = fallible_extend(&object->copies, sizeof *copy);
        if (!copy)
            break;
        *copy = (struct fallible_buffer){0};
        fallible_add(copy, original.data, original.size);
        object->copies.failed |= copy->failed;
        relocate(image, contents(image, table), copy, *address);
        return cursor_make(copy->data, copy->size);
    }
    return original;
}

static bool read_lines_and_frames(struct object *object, const struct image *image)
{
    uint64_t address;
    struct line_sections dwarf;
    dwarf.line = relocated_section(object, image, ".debug_line", &address);
    dwarf.line_str = relocated_section(object, image, ".debug_line_str", &address);
    dwarf.str = relocated_section(object, image, ".debug_str", &address);
    dwarf.info = relocated_section(object, image, ".debug_info", &address);
    dwarf.abbrev = relocated_section(object, image, ".debug_abbrev", &address);
    struct cursor eh_frame = relocated_section(object, image, ".eh_frame", &address);
    /* Names are worth having even if the unwind rules are beyond us. */
    if (!unwind_parse(eh_frame.data, eh_frame.size, address, &object->frames))
        fallible_clear(&object->frames);
    return lines_read(&dwarf, &object->lines) && !object->frames.failed && !object->copies.failed;
}

int object_read(struct object *object, const void *bytes, size_t size)
{
    *object = (struct object){0};
    struct image image = {.bytes = cursor_make(bytes, size)};
    int failure = read_section_headers(&image) && find_symbol_table(&image) ? 0 : ENOEXEC;
    if (!failure)
        read_functions(&image, &object->functions);
    if (image.sections.failed || object->functions.failed ||
        (object->functions.size > 0 && !read_lines_and_frames(object, &image)))
        failure = ENOMEM;
    fallible_free(&image.sections);
    return failure;
}

void object_free(struct object *object)
{
    for (size_t i = 0; i < FALLIBLE_COUNT(&object->copies, struct fallible_buffer); i++)
        fallible_free(&FALLIBLE_ITEMS(&object->copies, struct fallible_buffer)[i]);
    fallible_free(&object->copies);
    fallible_free(&object->functions);
    fallible_free(&object->frames);
    lines_free(&object->lines);
}

static void select_lines(const struct line_table *table, const struct object_function *function,
                         struct fallible_buffer *lines)
{
    const struct line_row *rows = FALLIBLE_ITEMS(&table->rows, struct line_row);
    size_t count = FALLIBLE_COUNT(&table->rows, struct line_row);
    size_t at = COUNT_BELOW(rows, count, function->address);
    if (at > 0 && rows[at - 1].end > function->address)
        at--;
    for (const struct line_row *last = NULL;
         at < count && rows[at].address < function->address + function->size; at++) {
        if (last && last->line == rows[at].line && last->path == rows[at].path)
            continue;
        last = &rows[at];
        uint64_t offset = MAXIMUM(last->address, function->address) - function->address;
        FALLIBLE_PUSH(lines, hone_jit_line, (uint32_t)offset, last->line,
                      (const char *)table->paths.data + last->path);
    }
}

void object_announce(const struct object *object, struct writer *writer)
{
    struct fallible_buffer lines = {0};
    for (size_t i = 0; i < FALLIBLE_COUNT(&object->functions, struct object_function); i++) {
        const struct object_function *function =
            &FALLIBLE_ITEMS(&object->functions, struct object_function)[i];
        fallible_clear(&lines);
        select_lines(&object->lines, function, &lines);
        writer->records.failed |= lines.failed;
        hone_jit_code code = {.name = function->name,
                              .address = (const void *)function->address,
                              .code_size = function->size,
                              .lines = FALLIBLE_ITEMS(&lines, hone_jit_line),
                              .line_count = FALLIBLE_COUNT(&lines, hone_jit_line)};
        struct function_rules rules =
            unwind_select(&object->frames, function->address, function->size);
        writer_add(writer, &code, &rules);
    }
    fallible_free(&lines);
}
