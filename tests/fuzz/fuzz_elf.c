/* Parses an ELF file, and touches all that the parser says is safe to use. */
#include "fuzz.h"

#include "elf/slots.h"

#include <assert.h>

static volatile size_t sink;

static void touch(struct cursor bytes)
{
    if (bytes.size > 0)
        sink += (size_t)bytes.data[0] + bytes.data[bytes.size - 1];
}

static void touch_symbols(const struct symbol_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        sink += strnlen(symbol_name(table, &table->symbols[i]), 64);
}

static void touch_slots(const struct image *image)
{
    static const struct relocation_types types = {
        R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
    slot_vector slots = {0};
    struct error err;
    size_t count = read_slots(image, &types, &slots, &err) ? slots.count : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value, offset;
        assert(find_slot(&slots, slots.items[i].address));
        if (read_pointer(image, &slots, slots.items[i].address, &value, &offset))
            assert(range_fits(offset, sizeof value, image->size));
    }
    VECTOR_FREE(&slots);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    struct error err;
    if (!image_parse(&image, "input", data, size, &err))
        return 0;
    for (uint32_t i = 0; i < image.section_count; i++) {
        const Elf64_Shdr *section = &image.sections[i];
        sink += strlen(image_section_name(&image, section));
        touch(image_section_bytes(&image, section));
        touch(image_bytes_at(&image, section->sh_addr));
        sink += image_is_constant(&image, section->sh_addr, section->sh_size);
    }
    touch_symbols(&image.symtab);
    touch_symbols(&image.dynsym);
    touch(image_build_id(&image));
    touch_slots(&image);
    sink += image_needs_library(&image, "libc.so.6");
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(&image, identity);
    return 0;
}
