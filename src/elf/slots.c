#include "elf/slots.h"

#include "base/sort.h"

#ifndef SHT_RELR
#define SHT_RELR 19
#endif
enum { SHT_ANDROID_RELA = 0x60000002, SHT_ANDROID_RELR = 0x6fffff00 };

static enum slot_kind kind_of(const struct relocation_types *types, uint32_t type)
{
    if (type == types->relative)
        return SLOT_RELATIVE;
    if (type == types->irelative)
        return SLOT_RESOLVED;
    if (type == types->absolute || type == types->global_data || type == types->jump_slot)
        return SLOT_SYMBOL;
    return SLOT_OTHER;
}

static bool read_rela(const struct image *image, const Elf64_Shdr *section,
                      const struct relocation_types *types, slot_vector *slots)
{
    struct cursor in = image_section_bytes(image, section);
    VECTOR_RESERVE(slots, slots->count + in.size / sizeof(Elf64_Rela));
    while (cursor_left(&in) > 0) {
        struct slot slot = {.address = cursor_u64(&in)};
        uint32_t type = cursor_u32(&in);
        slot.symbol = cursor_u32(&in);
        slot.value_offset = section->sh_offset + in.pos;
        slot.value = cursor_u64(&in);
        slot.kind = kind_of(types, type);
        if (in.failed || (slot.kind == SLOT_SYMBOL && slot.symbol >= image->dynsym.count))
            return false;
        if (type != 0)
            VECTOR_PUSH(slots, slot);
    }
    return true;
}

static bool add_packed(const struct image *image, uint64_t address, slot_vector *slots)
{
    struct cursor word = image_bytes_at(image, address);
    uint64_t value = cursor_u64(&word);
    if (word.failed || slots->count > image->size / 4)
        return false;
    VECTOR_PUSH(slots, (struct slot){address, value, (uint64_t)(word.data - image->data), 0,
                                     SLOT_RELATIVE});
    return true;
}

static bool read_relr(const struct image *image, const Elf64_Shdr *section, slot_vector *slots)
{
    struct cursor in = image_section_bytes(image, section);
    for (uint64_t next = 0; cursor_left(&in) > 0;) {
        uint64_t entry = cursor_u64(&in);
        if (in.failed)
            return false;
        if (entry % 2 == 0) {
            if (!add_packed(image, entry, slots))
                return false;
            next = entry + 8;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += 8)
            if ((entry >> bit & 1) && !add_packed(image, next, slots))
                return false;
    }
    return true;
}

bool read_slots(const struct image *image, const struct relocation_types *types, slot_vector *slots,
                struct error *err)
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
        if ((type == SHT_RELA && !read_rela(image, section, types, slots)) ||
            (type == SHT_RELR && !read_relr(image, section, slots)))
            return FAIL(err, image->path, "copy or build it again",
                        "the ELF file is inconsistent: %s is malformed",
                        image_section_name(image, section));
    }
    VECTOR_SORT_BY_KEY(slots);
    return true;
}

const struct slot *find_slot(const slot_vector *slots, uint64_t address)
{
    size_t index = COUNT_BELOW(slots->items, slots->count, address);
    return index < slots->count && slots->items[index].address == address ? &slots->items[index]
                                                                          : NULL;
}

bool read_pointer(const struct image *image, const slot_vector *slots, uint64_t address,
                  uint64_t *value, uint64_t *value_offset)
{
    const struct slot *slot = find_slot(slots, address);
    if (slot) {
        *value = slot->value;
        *value_offset = slot->value_offset;
        return slot->kind == SLOT_RELATIVE;
    }
    struct cursor word = image_bytes_at(image, address);
    *value = cursor_u64(&word);
    *value_offset = word.failed ? 0 : (uint64_t)(word.data - image->data);
    return !word.failed && !image_is_relocatable(image);
}
