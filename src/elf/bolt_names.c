#include "elf/bolt_names.h"

#include "base/buffer.h"
#include "base/random.h"
#include "base/sort.h"
#include "base/table.h"

#include <inttypes.h>

static const Elf64_Shdr *section_of(const struct image *image, const Elf64_Sym *symbol)
{
    bool has_section = symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < image->section_count;
    return has_section ? &image->sections[symbol->st_shndx] : NULL;
}

/* The source file that the symbols from this one on belong to. */
static const char *file_from(const struct symbol_table *table, const Elf64_Sym *symbol,
                             const char *before)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FILE ? symbol_name(table, symbol) : before;
}

static uint64_t hash_string(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static uint32_t *rank_symbols(const struct image *image, const struct symbol_table *table,
                              bool within_files)
{
    struct local {
        uint64_t address, name_hash;
        size_t index;
    };
    VECTOR(struct local) locals = {0};
    const char *file = "";
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        const Elf64_Shdr *section = section_of(image, symbol);
        file = within_files ? file_from(table, symbol, file) : file;
        if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL && section && section->sh_flags & SHF_ALLOC)
            VECTOR_PUSH(&locals, (struct local){symbol->st_value,
                                                hash_string(symbol_name(table, symbol)) +
                                                    mix_bits(hash_string(file)),
                                                i});
    }
    VECTOR_SORT_BY_KEY(&locals);
    uint32_t *ranks = ALLOCATE(uint32_t, table->count);
    uint32_t *seen = ALLOCATE(uint32_t, locals.count); /* at a name's first symbol */
    struct table firsts = {0};
    for (uint32_t i = 0; i < locals.count; i++)
        ranks[locals.items[i].index] = ++seen[table_intern(&firsts, locals.items[i].name_hash, i)];
    table_free(&firsts);
    free(seen);
    VECTOR_FREE(&locals);
    return ranks;
}

uint32_t *rank_local_symbols(const struct image *image, const struct symbol_table *table)
{
    return rank_symbols(image, table, false);
}

static void visit_table(const struct image *image, const struct symbol_table *table,
                        bolt_name_visit *visit, void *context)
{
    uint32_t *ranks = rank_symbols(image, table, false);
    uint32_t *ranks_in_file = rank_symbols(image, table, true);
    struct buffer text = {0};
    const char *file = "";
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        const Elf64_Shdr *section = section_of(image, symbol);
        const char *name = symbol_name(table, symbol);
        file = file_from(table, symbol, file);
        if (!section || !section_is_code(section) || !*name)
            continue;
        if (!ranks[i]) {
            visit(context, name, symbol);
            continue;
        }
        text.size = 0;
        buffer_printf(&text, "%s/%" PRIu32, name, ranks[i]);
        visit(context, (const char *)text.data, symbol);
        if (!*file)
            continue;
        text.size = 0;
        buffer_printf(&text, "%s/%s/%" PRIu32, name, file, ranks_in_file[i]);
        visit(context, (const char *)text.data, symbol);
    }
    buffer_free(&text);
    free(ranks_in_file);
    free(ranks);
}

void visit_bolt_names(const struct image *image, bolt_name_visit *visit, void *context)
{
    visit_table(image, &image->symtab, visit, context);
    visit_table(image, &image->dynsym, visit, context);
}
