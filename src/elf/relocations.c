#include "elf/relocations.h"

#include "base/sort.h"

#ifndef SHT_RELR
#define SHT_RELR 19
#endif
enum { SHT_ANDROID_RELA = 0x60000002, SHT_ANDROID_RELR = 0x6fffff00 };

static enum relocation_kind kind_of(const struct relocation_types *types, uint32_t type)
{
    if (type == types->relative)
        return RELOCATION_RELATIVE;
    if (type == types->irelative)
        return RELOCATION_IFUNC;
    if (type == types->absolute || type == types->global_data || type == types->jump_slot)
        return RELOCATION_SYMBOL;
    return RELOCATION_OTHER;
}

static bool read_rela(const struct image *image, const Elf64_Shdr *section,
                      const struct relocation_types *types, relocation_vector *relocations)
{
    struct cursor in = image_section_bytes(image, section);
    VECTOR_RESERVE(relocations, relocations->count + in.size / sizeof(Elf64_Rela));
    while (cursor_left(&in) > 0) {
        struct relocation relocation = {.address = cursor_u64(&in)};
        uint32_t type = cursor_u32(&in);
        relocation.symbol = cursor_u32(&in);
        relocation.value_offset = section->sh_offset + in.pos;
        relocation.value = cursor_u64(&in);
        relocation.kind = kind_of(types, type);
        if (in.failed ||
            (relocation.kind == RELOCATION_SYMBOL && relocation.symbol >= image->dynsym.count))
            return false;
        if (type != 0)
            VECTOR_PUSH(relocations, relocation);
    }
    return true;
}

static bool add_packed(const struct image *image, uint64_t address, relocation_vector *relocations)
{
    struct cursor word = image_bytes_at(image, address);
    uint64_t value = cursor_u64(&word);
    if (word.failed || relocations->count > image->size / 4)
        return false;
    VECTOR_PUSH(relocations,
                (struct relocation){address, value, (uint64_t)(word.data - image->data), 0,
                                    RELOCATION_RELATIVE});
    return true;
}

static bool read_relr(const struct image *image, const Elf64_Shdr *section,
                      relocation_vector *relocations)
{
    struct cursor in = image_section_bytes(image, section);
    for (uint64_t next = 0; cursor_left(&in) > 0;) {
        uint64_t entry = cursor_u64(&in);
        if (in.failed)
            return false;
        if (entry % 2 == 0) {
            if (!add_packed(image, entry, relocations))
                return false;
            next = entry + 8;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += 8)
            if ((entry >> bit & 1) && !add_packed(image, next, relocations))
                return false;
    }
    return true;
}

bool read_relocations(const struct image *image, const struct relocation_types *types,
                      relocation_vector *relocations, struct error *err)
{
    for (uint32_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        uint32_t type = section->sh_type;
        if (!(section->sh_flags & SHF_ALLOC))
            continue;
        if (type == SHT_REL || type == SHT_ANDROID_RELA || type == SHT_ANDROID_RELR)
            return FAIL(err, image->path, "link it with ordinary or RELR relocations",
                        "%s has a form of relocations that hone does not read",
                        image_section_name(image, section));
        if ((type == SHT_RELA && !read_rela(image, section, types, relocations)) ||
            (type == SHT_RELR && !read_relr(image, section, relocations)))
            return FAIL(err, image->path, "copy or build it again",
                        "the ELF file is inconsistent: %s is malformed",
                        image_section_name(image, section));
    }
    VECTOR_SORT_BY_KEY(relocations);
    return true;
}

const struct relocation *find_relocation(const relocation_vector *relocations, uint64_t address)
{
    size_t index = COUNT_BELOW(relocations->items, relocations->count, address);
    return index < relocations->count && relocations->items[index].address == address
               ? &relocations->items[index]
               : NULL;
}

bool read_pointer(const struct image *image, const relocation_vector *relocations, uint64_t address,
                  uint64_t *value, uint64_t *value_offset)
{
    const struct relocation *relocation = find_relocation(relocations, address);
    if (relocation) {
        *value = relocation->value;
        *value_offset = relocation->value_offset;
        return relocation->kind == RELOCATION_RELATIVE;
    }
    struct cursor word = image_bytes_at(image, address);
    *value = cursor_u64(&word);
    *value_offset = word.failed ? 0 : (uint64_t)(word.data - image->data);
    return !word.failed && !image_is_relocatable(image);
}
