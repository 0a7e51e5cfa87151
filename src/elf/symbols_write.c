/* The output's symbol tables: the input's, with sections renumbered, and local symbols for new
 * code. */
#include "elf/extension.h"

#include "base/table.h"
#include "elf/sections.h"

static bool is_old_name(const struct symbol_table *old, const char *name)
{
    return (uintptr_t)name - (uintptr_t)old->names < old->names_size;
}

/* Names that the input's table has already are shared. */
static uint32_t add_name(const struct symbol_table *old, struct buffer *names,
                         const struct new_symbol *symbol)
{
    if (is_old_name(old, symbol->name) && !*symbol->suffix)
        return (uint32_t)(symbol->name - old->names);
    size_t offset = names->size;
    buffer_text(names, symbol->name);
    buffer_string(names, symbol->suffix);
    return (uint32_t)offset;
}

/* False if its section is gone. */
static bool renumber(const struct extension *ext, const uint32_t *new_index, Elf64_Sym *symbol)
{
    uint16_t index = symbol->st_shndx;
    if (index == SHN_UNDEF || index >= ext->input->section_count ||
        !image_has_section_headers(ext->input))
        return true;
    symbol->st_shndx = (uint16_t)new_index[index];
    return symbol->st_shndx != SHN_UNDEF;
}

/* perf gives a variable in .bss the offset that it would have in the file. Where new code has that
 * offset, its samples would go to the variable. perf ignores a variable without a type. */
static bool overlaps_new_code(const struct extension *ext, const Elf64_Sym *symbol)
{
    const struct image *input = ext->input;
    if (!ext->empty_text || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
        return false;
    for (const Elf64_Phdr *segment = input->segments;
         segment < input->segments + input->segment_count; segment++) {
        uint64_t distance = symbol->st_value - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && distance < segment->p_memsz)
            return distance >= segment->p_filesz &&
                   shifted_offset(&ext->header_table, segment->p_offset) + distance < ext->size;
    }
    return false;
}

static void copy_symbols(const struct extension *ext, const uint32_t *new_index, size_t start,
                         size_t end, struct buffer *out)
{
    for (size_t i = start; i < end; i++) {
        Elf64_Sym symbol = ext->input->symtab.symbols[i];
        if (overlaps_new_code(ext, &symbol))
            symbol.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol.st_info), STT_NOTYPE);
        if (renumber(ext, new_index, &symbol))
            buffer_bytes(out, &symbol, sizeof symbol);
    }
}

static uint16_t section_holding(const struct extension *ext, const uint32_t *new_index,
                                uint64_t address)
{
    for (size_t i = ext->input->section_count; i < ext->sections.count; i++) {
        const Elf64_Shdr *header = &ext->sections.items[i].header;
        if (address - header->sh_addr < header->sh_size)
            return (uint16_t)new_index[i];
    }
    return SHN_ABS;
}

struct new_symbols {
    struct buffer locals, others, names;
};

static void add_new_symbol(const struct extension *ext, const uint32_t *new_index,
                           const struct new_symbol *added, struct new_symbols *out)
{
    /* gdb ends a backtrace in the last `main` that is not local. */
    bool is_local = !added->is_entry || strcmp(added->name, "main") != 0;
    Elf64_Sym symbol = {add_name(&ext->input->symtab, &out->names, added),
                        is_local ? ELF64_ST_INFO(STB_LOCAL, STT_FUNC)
                                 : ELF64_ST_INFO(STB_WEAK, STT_FUNC),
                        STV_DEFAULT,
                        section_holding(ext, new_index, added->address),
                        added->address,
                        added->size};
    buffer_bytes(is_local ? &out->locals : &out->others, &symbol, sizeof symbol);
}

/* The names of one function keep their order, by which tools choose among them. */
static void add_new_symbols(const struct extension *ext, const uint32_t *new_index,
                            struct new_symbols *out)
{
    const struct symbol_table *old = &ext->input->symtab;
    struct table entries = {0};
    for (uint32_t i = 0; i < ext->symbols.count; i++) {
        const struct new_symbol *added = &ext->symbols.items[i];
        if (!added->is_entry || !is_old_name(old, added->name) ||
            table_intern(&entries, added->original, i) != i)
            add_new_symbol(ext, new_index, added, out);
    }
    for (size_t i = 1; i < old->count && entries.count > 0; i++) {
        const Elf64_Sym *symbol = &old->symbols[i];
        uint32_t index = table_find(&entries, symbol->st_value);
        if (index == NO_INDEX)
            continue;
        struct new_symbol alias = ext->symbols.items[index];
        const char *name = symbol_name(old, symbol);
        if (name == alias.name || (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size)) {
            alias.name = name;
            add_new_symbol(ext, new_index, &alias, out);
        }
    }
    table_free(&entries);
}

/* Symbols that were stripped into a debug file stay out of the binary. Some tools would also take a
 * table of the copies alone for the whole, and not read the debug file's. */
static bool has_symbol_table(const struct extension *ext)
{
    return ext->input->symtab.section != 0 || ext->input->symtab.count == 0;
}

void add_symbol_sections(struct extension *ext)
{
    if (has_symbol_table(ext)) {
        extension_put(ext, ".symtab", &(struct buffer){0});
        extension_put(ext, ".strtab", &(struct buffer){0});
    }
    extension_put(ext, ".shstrtab", &(struct buffer){0})->header.sh_type = SHT_STRTAB;
}

static void rewrite_symtab(const struct extension *ext, const uint32_t *new_index,
                           output_section_vector *sections)
{
    const struct symbol_table *old = &ext->input->symtab;
    struct new_symbols added = {0};
    struct buffer *symbols = &added.locals;
    buffer_reserve(symbols, (old->count + ext->symbols.count + 2) * sizeof(Elf64_Sym));
    buffer_zeros(symbols, sizeof(Elf64_Sym));
    buffer_bytes(&added.names, old->count ? old->names : "", old->count ? old->names_size : 1);
    /* They come first, as lldb takes a call site to lead to the first symbol of the callee's name.
     */
    add_new_symbols(ext, new_index, &added);
    copy_symbols(ext, new_index, 1, old->local_count, symbols);
    uint32_t locals = (uint32_t)(symbols->size / sizeof(Elf64_Sym));
    copy_symbols(ext, new_index, MAXIMUM(old->local_count, 1), old->count, symbols);
    buffer_bytes(symbols, added.others.data, added.others.size);
    buffer_free(&added.others);

    struct output_section *strtab = put_section(sections, ".strtab", &added.names);
    strtab->header.sh_type = SHT_STRTAB;
    uint32_t link = (uint32_t)(strtab - sections->items);
    Elf64_Shdr *header = &put_section(sections, ".symtab", symbols)->header;
    *header = (Elf64_Shdr){header->sh_name,   SHT_SYMTAB,        .sh_link = link,
                           .sh_info = locals, .sh_addralign = 8, .sh_entsize = sizeof(Elf64_Sym)};
}

/* That table starts with a copy of .dynsym. */
static void renumber_extended_symbols(struct extension *ext, const uint32_t *new_index)
{
    const struct output_section *table = find_section(&ext->sections, SECTION_SYMBOLS);
    if (!table || table->input_index)
        return;
    Elf64_Sym *symbols = (Elf64_Sym *)(ext->data + table->header.sh_offset);
    for (size_t i = 0; i < table->header.sh_size / sizeof *symbols; i++) {
        Elf64_Sym symbol = symbols[i];
        if (i >= ext->input->dynsym.count)
            symbols[i].st_shndx = section_holding(ext, new_index, symbol.st_value);
        else if (renumber(ext, new_index, &symbol))
            symbols[i] = symbol;
    }
}

void rewrite_symbols(struct extension *ext, const uint32_t *new_index)
{
    const struct symbol_table *dynsym = &ext->input->dynsym;
    const Elf64_Shdr *header = &ext->sections.items[dynsym->section].header;
    for (size_t i = 0; (header->sh_flags & SHF_ALLOC) && i < dynsym->count; i++) {
        Elf64_Sym *emitted = (Elf64_Sym *)(ext->data + header->sh_offset) + i, symbol = *emitted;
        if (renumber(ext, new_index, &symbol))
            *emitted = symbol;
    }
    renumber_extended_symbols(ext, new_index);
    if (has_symbol_table(ext))
        rewrite_symtab(ext, new_index, &ext->sections);
    if (ext->debug.input)
        rewrite_symtab(ext, new_index, &ext->debug.sections);
}
