#include "elf/dynamic_symbols.h"

#include "base/table.h"
#include "elf/sections.h"
#include "elf/symbol_hash.h"

/* Where the input has the tables; 0 for one that it lacks. */
struct old_tables {
    uint64_t versions, gnu_address, sysv_address;
    struct gnu_hash gnu;
    struct cursor sysv;
};

static uint64_t dynamic_value(const struct image *image, int64_t tag)
{
    const Elf64_Dyn *entry = image_dynamic(image, tag);
    return entry ? entry->d_un.d_ptr : 0;
}

/* False unless they agree with the section of symbols. */
static bool read_old_tables(struct old_tables *old, const struct image *input)
{
    size_t count = input->dynsym.count;
    *old = (struct old_tables){dynamic_value(input, DT_VERSYM), dynamic_value(input, DT_GNU_HASH),
                               .sysv_address = dynamic_value(input, DT_HASH)};
    old->sysv = sysv_hash_read(input, old->sysv_address, count);
    return count > 0 && (old->gnu_address || old->sysv_address) &&
           image_bytes_at(input, dynamic_value(input, DT_SYMTAB)).data ==
               (const uint8_t *)input->dynsym.symbols &&
           (!old->versions ||
            image_bytes_at(input, old->versions).size >= count * sizeof(Elf64_Versym)) &&
           (!old->gnu_address || gnu_hash_read(&old->gnu, input, old->gnu_address, count)) &&
           (!old->sysv_address || !old->sysv.failed);
}

/* Of several names for one function, dladdr gives the first. */
static void index_exported_functions(const struct image *input, struct table *by_address)
{
    for (uint32_t i = 1; i < input->dynsym.count; i++) {
        const Elf64_Sym *symbol = &input->dynsym.symbols[i];
        if (symbol->st_size && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
            ELF64_ST_TYPE(symbol->st_info) != STT_TLS && symbol_is_in_code(input, symbol))
            table_intern(by_address, symbol->st_value, i);
    }
}

/* Empties `content`. */
static void add_table(struct extension *ext, const char *name, int64_t tag, struct buffer *content)
{
    uint64_t address = extension_add(ext, name, 0, sizeof(uint64_t), content->size);
    spill_copy(ext->spill, extension_bytes(ext, address), content->data, content->size);
    extension_set_dynamic(ext, tag, address);
    buffer_free(content);
}

/* The new symbols continue the last chain, each under a hash that is not its name's. */
static void add_gnu_hash(struct extension *ext, const struct gnu_hash *old,
                         const u32_vector *models)
{
    const struct symbol_table *dynsym = &ext->input->dynsym;
    struct buffer table = {0};
    buffer_bytes(&table, old->head.data, old->head.size);
    size_t kept = old->chains.size - sizeof(uint32_t);
    buffer_bytes(&table, old->chains.data, kept);
    buffer_u32(&table, load_u32(old->chains.data + kept) & ~(uint32_t)CHAIN_END);
    for (size_t i = 0; i < models->count; i++) {
        uint32_t hash = gnu_hash_of(symbol_name(dynsym, &dynsym->symbols[models->items[i]]));
        buffer_u32(&table, ~(hash | CHAIN_END) | (i + 1 == models->count ? CHAIN_END : 0));
    }
    add_table(ext, SECTION_GNU_HASH, DT_GNU_HASH, &table);
}

/* The new symbols are counted, but are in no chain. */
static void add_sysv_hash(struct extension *ext, struct cursor old, size_t added)
{
    struct buffer table = {0};
    buffer_bytes(&table, old.data, old.size);
    buffer_zeros(&table, added * sizeof(uint32_t));
    store_u32(table.data + sizeof(uint32_t), (uint32_t)(ext->input->dynsym.count + added));
    add_table(ext, SECTION_HASH, DT_HASH, &table);
}

static void add_versions(struct extension *ext, uint64_t address, const u32_vector *models)
{
    const uint8_t *old = image_bytes_at(ext->input, address).data;
    struct buffer table = {0};
    buffer_bytes(&table, old, ext->input->dynsym.count * sizeof(Elf64_Versym));
    for (size_t i = 0; i < models->count; i++)
        buffer_bytes(&table, old + models->items[i] * sizeof(Elf64_Versym), sizeof(Elf64_Versym));
    add_table(ext, SECTION_SYMBOL_VERSIONS, DT_VERSYM, &table);
}

void add_dynamic_symbols(struct extension *ext)
{
    const struct symbol_table *dynsym = &ext->input->dynsym;
    struct old_tables old;
    if (!read_old_tables(&old, ext->input))
        return;
    struct table exported = {0};
    index_exported_functions(ext->input, &exported);
    u32_vector models = {0};
    struct buffer symbols = {0};
    const Elf64_Sym *emitted = extension_view(ext, dynsym->symbols); /* names may have moved */
    buffer_bytes(&symbols, emitted, dynsym->count * sizeof(Elf64_Sym));
    for (size_t i = 0; i < ext->symbols.count; i++) {
        const struct new_symbol *copy = &ext->symbols.items[i];
        uint32_t model = copy->size ? table_find(&exported, copy->original) : NO_INDEX;
        if (model == NO_INDEX)
            continue;
        Elf64_Sym symbol = {emitted[model].st_name, ELF64_ST_INFO(STB_WEAK, STT_FUNC),
                            .st_value = copy->address, .st_size = copy->size};
        buffer_bytes(&symbols, &symbol, sizeof symbol);
        VECTOR_PUSH(&models, model);
    }
    if (models.count > 0) {
        add_table(ext, SECTION_SYMBOLS, DT_SYMTAB, &symbols);
        if (old.versions)
            add_versions(ext, old.versions, &models);
        if (old.gnu_address)
            add_gnu_hash(ext, &old.gnu, &models);
        if (old.sysv_address)
            add_sysv_hash(ext, old.sysv, models.count);
    }
    buffer_free(&symbols);
    VECTOR_FREE(&models);
    table_free(&exported);
}
