/* The output's symbol tables: the input's, with sections renumbered, and local symbols for new
 * code. */
#include "elf/extension.h"

/* In `ext->sections`. */
static uint32_t index_of(const struct extension *ext, const struct output_section *section)
{
    return (uint32_t)(section - ext->sections.items);
}

/* Names that the input's table has already are shared. */
static uint32_t add_name(const struct symbol_table *old, struct buffer *names,
                         const struct new_symbol *symbol)
{
    uintptr_t offset = (uintptr_t)symbol->name - (uintptr_t)old->names;
    if (offset < old->names_size && !*symbol->suffix)
        return (uint32_t)offset;
    offset = names->size;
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

static void copy_symbols(const struct extension *ext, const uint32_t *new_index, size_t start,
                         size_t end, struct buffer *out)
{
    for (size_t i = start; i < end; i++) {
        Elf64_Sym symbol = ext->input->symtab.symbols[i];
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

void add_symbol_sections(struct extension *ext)
{
    extension_put(ext, ".symtab", &(struct buffer){0});
    extension_put(ext, ".strtab", &(struct buffer){0});
    extension_put(ext, ".shstrtab", &(struct buffer){0})->header.sh_type = SHT_STRTAB;
}

static void rewrite_symtab(struct extension *ext, const uint32_t *new_index)
{
    const struct symbol_table *old = &ext->input->symtab;
    struct buffer symbols = {0}, names = {0};
    buffer_reserve(&symbols, (old->count + ext->symbols.count + 2) * sizeof(Elf64_Sym));
    buffer_zeros(&symbols, sizeof(Elf64_Sym));
    buffer_bytes(&names, old->count ? old->names : "", old->count ? old->names_size : 1);
    copy_symbols(ext, new_index, 1, old->local_count, &symbols);
    /* Without this they would seem to belong to the last source file. */
    Elf64_Sym no_file = {.st_info = ELF64_ST_INFO(STB_LOCAL, STT_FILE), .st_shndx = SHN_ABS};
    buffer_bytes(&symbols, &no_file, sizeof no_file);
    for (size_t i = 0; i < ext->symbols.count; i++) {
        const struct new_symbol *added = &ext->symbols.items[i];
        Elf64_Sym symbol = {add_name(old, &names, added),
                            ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                            STV_DEFAULT,
                            section_holding(ext, new_index, added->address),
                            added->address,
                            added->size};
        buffer_bytes(&symbols, &symbol, sizeof symbol);
    }
    uint32_t locals = (uint32_t)(symbols.size / sizeof(Elf64_Sym));
    copy_symbols(ext, new_index, MAXIMUM(old->local_count, 1), old->count, &symbols);

    struct output_section *strtab = extension_put(ext, ".strtab", &names);
    strtab->header.sh_type = SHT_STRTAB;
    uint32_t link = index_of(ext, strtab);
    Elf64_Shdr *header = &extension_put(ext, ".symtab", &symbols)->header;
    *header = (Elf64_Shdr){header->sh_name,   SHT_SYMTAB,        .sh_link = link,
                           .sh_info = locals, .sh_addralign = 8, .sh_entsize = sizeof(Elf64_Sym)};
}

void rewrite_symbols(struct extension *ext, const uint32_t *new_index)
{
    const struct symbol_table *dynsym = &ext->input->dynsym;
    const Elf64_Shdr *header = &ext->sections.items[dynsym->section].header;
    for (size_t i = 0; (header->sh_flags & SHF_ALLOC) && i < dynsym->count; i++) {
        Elf64_Sym symbol = dynsym->symbols[i];
        if (renumber(ext, new_index, &symbol))
            memcpy(ext->data + header->sh_offset + i * sizeof symbol, &symbol, sizeof symbol);
    }
    rewrite_symtab(ext, new_index);
}
