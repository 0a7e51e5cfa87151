/* Parses an ELF file, and touches all that the parser says is safe to use. */
#include "fuzz.h"

#include "elf/relocations.h"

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

static void touch_relocations(const struct image *image)
{
    static const struct relocation_types types = {
        R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
    relocation_vector relocations = {0};
    struct error err;
    size_t count = read_relocations(image, &types, &relocations, &err) ? relocations.count : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value, offset;
        assert(find_relocation(&relocations, relocations.items[i].address));
        if (read_pointer(image, &relocations, relocations.items[i].address, &value, &offset))
            assert(range_fits(offset, sizeof value, image->size));
    }
    VECTOR_FREE(&relocations);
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
    touch_relocations(&image);
    sink += image_needs_library(&image, "libc.so.6");
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(&image, identity);
    return 0;
}
