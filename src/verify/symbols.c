#include "verify/symbols.h"

#include "elf/sections.h"
#include "elf/symbol_hash.h"

static const int64_t TABLE_TAGS[] = {DT_SYMTAB, DT_VERSYM, DT_GNU_HASH, DT_HASH};

struct comparison {
    const struct verifier *v;
    const struct symbol_table *ordered;
    size_t old_count, count;
    const Elf64_Sym *symbols;
};

bool leads_to_symbol_table(const Elf64_Dyn *old, const Elf64_Dyn *emitted)
{
    for (size_t i = 0; i < COUNT_OF(TABLE_TAGS); i++)
        if (old->d_tag == TABLE_TAGS[i] && emitted->d_tag == TABLE_TAGS[i])
            return true;
    return false;
}

/* The loader heeds the last entry. 0 without one. */
static uint64_t table_address(const struct image *image, int64_t tag)
{
    uint64_t address = 0;
    for (const Elf64_Dyn *entry = image->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        address = entry->d_tag == tag ? entry->d_un.d_ptr : address;
    return address;
}

/* NULL unless the file holds that many bytes of it. */
static const uint8_t *table_bytes(const struct image *image, int64_t tag, uint64_t size)
{
    struct cursor c = image_bytes_at(image, table_address(image, tag));
    return cursor_bytes(&c, size);
}

/* The loader tells only undefined, absolute and other symbols apart. */
static Elf64_Sym without_section(Elf64_Sym symbol)
{
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
        symbol.st_shndx = 1;
    return symbol;
}

static bool are_symbols_right(const struct comparison *k)
{
    const struct symbol_table *old = k->ordered;
    if (table_bytes(&k->v->input, DT_SYMTAB, 1) != (const uint8_t *)k->v->input.dynsym.symbols)
        return false;
    for (size_t i = 0; i < k->count; i++) {
        Elf64_Sym symbol = without_section(k->symbols[i]);
        Elf64_Sym expected = i < k->old_count
                                 ? without_section(old->symbols[i])
                                 : (Elf64_Sym){symbol.st_name,  ELF64_ST_INFO(STB_WEAK, STT_FUNC),
                                               STV_DEFAULT,     1,
                                               symbol.st_value, symbol.st_size};
        if (memcmp(&symbol, &expected, sizeof symbol) != 0 ||
            (i >= k->old_count &&
             (symbol.st_name >= old->names_size || !is_new_code(k->v, symbol.st_value))))
            return false;
    }
    return true;
}

static bool are_versions_right(const struct comparison *k)
{
    size_t size = k->old_count * sizeof(Elf64_Versym);
    const uint8_t *old = table_bytes(&k->v->input, DT_VERSYM, size);
    const uint8_t *emitted = table_bytes(&k->v->output, DT_VERSYM, k->count * sizeof(Elf64_Versym));
    return old && emitted && memcmp(old, emitted, size) == 0;
}

/* The last chain goes on through the added symbols. A look-up compares hashes and then names, so it
 * passes over a symbol whose hash is not that of its name. */
static bool is_gnu_hash_right(const struct comparison *k)
{
    const struct image *input = &k->v->input, *output = &k->v->output;
    struct gnu_hash old, emitted;
    if (!gnu_hash_read(&old, input, table_address(input, DT_GNU_HASH), k->old_count) ||
        !gnu_hash_read(&emitted, output, table_address(output, DT_GNU_HASH), k->count) ||
        old.head.size != emitted.head.size ||
        memcmp(old.head.data, emitted.head.data, old.head.size) != 0)
        return false;
    for (size_t i = old.first; i < k->count; i++) {
        uint32_t word = cursor_u32(&emitted.chains);
        if (i < k->old_count
                ? (word | (i + 1 == k->old_count ? CHAIN_END : 0)) != cursor_u32(&old.chains)
                : (word ^ gnu_hash_of(symbol_name(k->ordered, &k->symbols[i]))) <= CHAIN_END)
            return false;
    }
    return true;
}

/* With the buckets and the old links unchanged, no chain leads to an added symbol. */
static bool is_sysv_hash_right(const struct comparison *k)
{
    enum { HEAD_SIZE = 2 * sizeof(uint32_t) };
    const struct image *input = &k->v->input, *output = &k->v->output;
    struct cursor old = sysv_hash_read(input, table_address(input, DT_HASH), k->old_count);
    struct cursor emitted = sysv_hash_read(output, table_address(output, DT_HASH), k->count);
    return !old.failed && !emitted.failed && load_u32(old.data) == load_u32(emitted.data) &&
           memcmp(old.data + HEAD_SIZE, emitted.data + HEAD_SIZE, old.size - HEAD_SIZE) == 0;
}

bool check_symbol_tables(struct checker *c, const struct symbol_table *ordered)
{
    const struct verifier *v = c->v;
    bool have_moved = false;
    for (size_t i = 0; i < COUNT_OF(TABLE_TAGS); i++)
        have_moved |=
            table_address(&v->input, TABLE_TAGS[i]) != table_address(&v->output, TABLE_TAGS[i]);
    if (!have_moved)
        return true;
    const Elf64_Shdr *section = image_section(&v->output, SECTION_SYMBOLS);
    size_t size = section ? section->sh_size : 0;
    const uint8_t *symbols = table_bytes(&v->output, DT_SYMTAB, size);
    struct comparison k = {v, ordered, v->input.dynsym.count, size / sizeof(Elf64_Sym), NULL};
    k.symbols = (uintptr_t)symbols % _Alignof(Elf64_Sym) ? NULL : (const Elf64_Sym *)symbols;
    return (k.symbols && k.count > k.old_count && are_symbols_right(&k) &&
            (!table_address(&v->input, DT_VERSYM) || are_versions_right(&k)) &&
            (!table_address(&v->input, DT_GNU_HASH) || is_gnu_hash_right(&k)) &&
            (!table_address(&v->input, DT_HASH) || is_sysv_hash_right(&k))) ||
           violate(c, VERIFY_EDITS, table_address(&v->output, DT_SYMTAB),
                   "the dynamic symbols do not bind as the original's do");
}
