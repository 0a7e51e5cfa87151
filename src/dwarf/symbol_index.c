#include "dwarf/symbol_index.h"

#include "base/sort.h"

struct candidate {
    struct code_symbol symbol;
    uint64_t section_end;
    uint8_t binding;
};
typedef VECTOR(struct candidate) candidate_vector;

static bool names_code(const GElf_Sym *symbol, const char *name, const GElf_Shdr *section)
{
    uint8_t type = GELF_ST_TYPE(symbol->st_info);
    if (!name || !*name || !(section->sh_flags & SHF_EXECINSTR))
        return false;
    /* AArch64 marks code and data with $x and $d. */
    return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && name[0] != '$');
}

static void add_table(candidate_vector *candidates, Elf *elf, uint32_t table_type)
{
    GElf_Shdr table, home;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &table) || table.sh_type != table_type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);
            if (!gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) ||
                !names_code(&symbol, name, &home))
                continue;
            VECTOR_PUSH(candidates, (struct candidate){{symbol.st_value, symbol.st_size, name},
                                                       home.sh_addr + home.sh_size,
                                                       GELF_ST_BIND(symbol.st_info)});
        }
    }
}

static Elf_Scn *find_section(const struct debug_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) &&
            strcmp(debug_file_section_name(file, header), name) == 0)
            return section;
    return NULL;
}

/* The PLT's entries come in the order of their GOT entries, after a header. */
static void add_plt(struct symbol_index *index, candidate_vector *candidates,
                    const struct debug_file *binary)
{
    GElf_Shdr plt, relocations = {0}, table;
    Elf_Data *entries = elf_getdata(find_section(binary, ".rela.plt", &relocations), NULL);
    if (!entries ||
        (!find_section(binary, ".plt.sec", &plt) && !find_section(binary, ".plt", &plt)))
        return;
    Elf_Scn *symbols = elf_getscn(binary->elf, relocations.sh_link);
    if (!gelf_getshdr(symbols, &table))
        return;
    VECTOR(GElf_Rela) jump_slots = {0};
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(entries, i, &relocation); i++)
        VECTOR_PUSH(&jump_slots, relocation);
    VECTOR_SORT_BY_KEY(&jump_slots);

    enum { ENTRY_SIZE = 16, LARGEST_HEADER = 32 };
    uint64_t header_size = plt.sh_size - jump_slots.count * ENTRY_SIZE;
    for (size_t i = 0; i < jump_slots.count && header_size <= LARGEST_HEADER; i++) {
        GElf_Sym symbol;
        const char *target = NULL;
        if (gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(jump_slots.items[i].r_info),
                        &symbol))
            target = elf_strptr(binary->elf, table.sh_link, symbol.st_name);
        char *name = format_string("%s@plt", target ? target : "");
        struct code_symbol entry = {plt.sh_addr + header_size + i * ENTRY_SIZE, ENTRY_SIZE,
                                    arena_string(&index->names, name, strlen(name))};
        VECTOR_PUSH(candidates, (struct candidate){.symbol = entry, .binding = STB_GLOBAL});
        free(name);
    }
    VECTOR_FREE(&jump_slots);
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (!a->symbol.size != !b->symbol.size)
        return a->symbol.size != 0;
    if ((a->binding == STB_WEAK) != (b->binding == STB_WEAK))
        return b->binding == STB_WEAK;
    if ((a->binding == STB_GLOBAL) != (b->binding == STB_GLOBAL))
        return a->binding == STB_GLOBAL;
    size_t a_marks = strspn(a->symbol.name, "_"), b_marks = strspn(b->symbol.name, "_");
    if (a_marks != b_marks)
        return a_marks < b_marks;
    return strlen(a->symbol.name) > strlen(b->symbol.name);
}

void symbol_index_build(struct symbol_index *index, const struct debug_file *binary,
                        const struct debug_file *separate)
{
    *index = (struct symbol_index){0};
    candidate_vector candidates = {0};
    add_table(&candidates, binary->elf, SHT_SYMTAB);
    if (candidates.count == 0 && separate->elf)
        add_table(&candidates, separate->elf, SHT_SYMTAB);
    add_table(&candidates, binary->elf, SHT_DYNSYM);
    add_plt(index, &candidates, binary);
    VECTOR_SORT_BY_KEY(&candidates);

    for (size_t i = 0; i < candidates.count;) {
        const struct candidate *best = &candidates.items[i];
        struct code_symbol symbol = best->symbol;
        while (++i < candidates.count && candidates.items[i].symbol.address == symbol.address)
            if (is_better(&candidates.items[i], best))
                best = &candidates.items[i];
        symbol = best->symbol;
        /* A label in assembly has no size, and reaches to the next symbol. */
        uint64_t next = i < candidates.count ? candidates.items[i].symbol.address : UINT64_MAX;
        if (symbol.size == 0 && best->section_end > symbol.address)
            symbol.size = MINIMUM(next, best->section_end) - symbol.address;
        spans_add(&index->spans, symbol.address, add_saturating(symbol.address, symbol.size),
                  index->symbols.count);
        VECTOR_PUSH(&index->symbols, symbol);
    }
    spans_finish(&index->spans);
    VECTOR_FREE(&candidates);
}

void symbol_index_free(struct symbol_index *index)
{
    VECTOR_FREE(&index->symbols);
    VECTOR_FREE(&index->spans);
    arena_free(&index->names);
}
