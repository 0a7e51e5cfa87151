#include "rewrite/counts/stale/anchors.h"

#include <ctype.h>

enum { SHORTEST_STRING = 4, LONGEST_STRING = 128 };

static uint32_t hash_text(const void *text, size_t length)
{
    return (uint32_t)hash_bytes(text, length) ?: 1;
}

/* The length without Rust's "17h", 16 hexadecimal digits and "E". */
static size_t without_rust_hash(const char *name, size_t length)
{
    enum { SUFFIX = 20 };
    bool has_hash = length > SUFFIX && memcmp(name + length - SUFFIX, "17h", 3) == 0 &&
                    strspn(name + length - SUFFIX + 3, "0123456789abcdef") == 16;
    return has_hash ? length - SUFFIX : length;
}

uint32_t hash_name(const char *name)
{
    /* Of a suffix such as .llvm.123 or .constprop.0, only the kinds that split a function count. */
    size_t length = strcspn(name, ".@");
    const char *suffix = name + length;
    uint32_t hash = hash_text(name, without_rust_hash(name, length));
    if (*suffix)
        hash += (strstr(suffix, ".cold") ? 2U : 0) + (strstr(suffix, ".part") ? 4U : 0);
    return hash ?: 1;
}

void anchor_index_make(struct anchor_index *index, const struct binary *binary)
{
    *index = (struct anchor_index){.binary = binary};
    const struct symbol_table *table = &binary->image.dynsym;
    for (uint32_t i = 1; i < table->count; i++)
        if (ELF64_ST_TYPE(table->symbols[i].st_info) == STT_OBJECT &&
            table->symbols[i].st_shndx != SHN_UNDEF)
            table_intern(&index->symbols, table->symbols[i].st_value, i);
    for (size_t i = 0; i < binary->relocations.count; i++) {
        const struct relocation *relocation = &binary->relocations.items[i];
        if (relocation->kind == RELOCATION_SYMBOL && relocation->symbol < table->count)
            table_intern(&index->symbols, relocation->address, relocation->symbol);
    }
}

void anchor_index_free(struct anchor_index *index)
{
    table_free(&index->symbols);
}

static uint32_t function_starting_at(const struct binary *binary, uint64_t address)
{
    uint32_t index = fragment_at(binary, address);
    const struct fragment *fragment = index == NO_INDEX ? NULL : &binary->fragments.items[index];
    return fragment && fragment->address == address && !fragment->is_cold_part &&
                   fragment->reason != REASON_PLT
               ? fragment->function
               : NO_INDEX;
}

/* A path counts by its last name, because the build's folder often holds the version. */
static uint32_t hash_string_at(const struct image *image, uint64_t address)
{
    struct cursor bytes = image_bytes_at(image, address);
    size_t length = 0, limit = MINIMUM(bytes.size, LONGEST_STRING), start = 0;
    bool has_space = false;
    for (; length < limit && bytes.data[length]; length++) {
        uint8_t byte = bytes.data[length];
        if (byte > '~' || (byte < ' ' && !isspace(byte)))
            return 0;
        has_space |= byte <= ' ';
        start = byte == '/' ? length : start;
    }
    start = has_space ? 0 : start;
    return length < SHORTEST_STRING ? 0 : hash_text(bytes.data + start, length - start);
}

struct referent find_referent(const struct anchor_index *index, uint64_t address,
                              bool may_be_string)
{
    const struct binary *binary = index->binary;
    const struct image *image = &binary->image;
    if (address - image->code_start < image->code_end - image->code_start) {
        uint32_t fragment = fragment_at(binary, address);
        if (fragment != NO_INDEX && binary->fragments.items[fragment].reason != REASON_PLT)
            return (struct referent){0, function_starting_at(binary, address)};
        address = plt_got_entry_at(binary, address);
        may_be_string = false;
    }
    uint32_t found = table_find(&index->symbols, address);
    if (found == NO_INDEX)
        return (struct referent){may_be_string ? hash_string_at(image, address) : 0, NO_INDEX};
    const Elf64_Sym *symbol = &image->dynsym.symbols[found];
    uint32_t function =
        symbol->st_shndx == SHN_UNDEF ? NO_INDEX : function_starting_at(binary, symbol->st_value);
    return (struct referent){
        function == NO_INDEX ? hash_name(symbol_name(&image->dynsym, symbol)) : 0, function};
}
