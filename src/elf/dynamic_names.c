#include "elf/dynamic_names.h"

bool has_plain_dynamic_names(const struct image *image)
{
    const struct symbol_table *dynsym = &image->dynsym;
    const Elf64_Dyn *names = image_dynamic(image, DT_STRTAB),
                    *size = image_dynamic(image, DT_STRSZ),
                    *symbols = image_dynamic(image, DT_SYMTAB);
    if (!names || !size || !symbols || !dynsym->section || size->d_un.d_val != dynsym->names_size)
        return false;
    struct cursor loaded_names = image_bytes_at(image, names->d_un.d_ptr);
    struct cursor loaded_symbols = image_bytes_at(image, symbols->d_un.d_ptr);
    return cursor_bytes(&loaded_names, dynsym->names_size) == (const uint8_t *)dynsym->names &&
           cursor_bytes(&loaded_symbols, dynsym->count * sizeof(Elf64_Sym)) ==
               (const uint8_t *)dynsym->symbols;
}

static bool holds_name(int64_t tag)
{
    return tag == DT_NEEDED || tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH ||
           tag == DT_AUXILIARY || tag == DT_FILTER || tag == DT_AUDIT || tag == DT_DEPAUDIT ||
           tag == DT_CONFIG;
}

/* Names are aligned words in these tables, so taking every word needs no walk along their links. */
static bool lists_names(int64_t tag)
{
    return tag == DT_VERDEF || tag == DT_VERNEED || tag == DT_GNU_LIBLIST;
}

static void add_offset(const struct image *image, uint64_t offset, u32_vector *offsets)
{
    if (offset < image->dynsym.names_size)
        VECTOR_PUSH(offsets, (uint32_t)offset);
}

bool list_other_name_offsets(const struct image *image, u32_vector *offsets)
{
    enum { TABLE_LIMIT = 3 };
    if (!image_has_section_headers(image) || !has_plain_dynamic_names(image) ||
        image->dynsym.names_size > UINT32_MAX)
        return false;
    unsigned tables = 0;
    for (const Elf64_Dyn *entry = image->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (holds_name(entry->d_tag))
            add_offset(image, entry->d_un.d_val, offsets);
        if (!lists_names(entry->d_tag))
            continue;
        const Elf64_Shdr *section = image_section_at(image, entry->d_un.d_ptr);
        if (!section || section->sh_addr != entry->d_un.d_ptr || ++tables > TABLE_LIMIT)
            return false;
        struct cursor words = image_section_bytes(image, section);
        while (cursor_left(&words) >= sizeof(uint32_t))
            add_offset(image, cursor_u32(&words), offsets);
    }
    return true;
}
