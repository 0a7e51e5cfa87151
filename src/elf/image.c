#include "elf/image.h"

#include <xxhash.h>

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
    for (uint32_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address)
{
    for (uint32_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

const char *image_section_name(const struct image *image, const Elf64_Shdr *section)
{
    const struct cursor *names = &image->section_names;
    return section->sh_name < names->size ? (const char *)names->data + section->sh_name : "";
}

const Elf64_Shdr *image_section(const struct image *image, const char *name)
{
    for (uint32_t i = 1; i < image->section_count; i++)
        if (strcmp(image_section_name(image, &image->sections[i]), name) == 0)
            return &image->sections[i];
    return NULL;
}

const Elf64_Shdr *image_section_at(const struct image *image, uint64_t address)
{
    for (uint32_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if ((section->sh_flags & SHF_ALLOC) && section->sh_type != SHT_NOBITS &&
            address - section->sh_addr < section->sh_size)
            return section;
    }
    return NULL;
}

struct cursor image_section_bytes(const struct image *image, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS || section->sh_type == SHT_NULL)
        return cursor_make(NULL, 0);
    return cursor_make(image->data + section->sh_offset, section->sh_size);
}

const Elf64_Dyn *image_dynamic(const struct image *image, int64_t tag)
{
    for (size_t i = 0; i < image->dynamic_count; i++) {
        if (image->dynamic[i].d_tag == tag)
            return &image->dynamic[i];
        if (image->dynamic[i].d_tag == DT_NULL)
            break;
    }
    return NULL;
}

struct cursor image_bytes_at(const struct image *image, uint64_t address)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (!segment)
        return (struct cursor){.failed = true};
    uint64_t skipped = address - segment->p_vaddr;
    return cursor_make(image->data + segment->p_offset + skipped, segment->p_filesz - skipped);
}

bool image_is_constant(const struct image *image, uint64_t address, uint64_t size)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (!segment || !range_fits(address - segment->p_vaddr, size, segment->p_filesz))
        return false;
    if (!(segment->p_flags & PF_W))
        return true;
    const Elf64_Phdr *relro = image_segment(image, PT_GNU_RELRO);
    return relro && range_fits(address - relro->p_vaddr, size, relro->p_memsz);
}

bool image_needs_library(const struct image *image, const char *name)
{
    for (size_t i = 0; i < image->dynamic_count && image->dynamic[i].d_tag != DT_NULL; i++) {
        const Elf64_Dyn *entry = &image->dynamic[i];
        if ((entry->d_tag == DT_NEEDED || entry->d_tag == DT_SONAME) &&
            entry->d_un.d_val < image->dynsym.names_size &&
            strcmp(image->dynsym.names + entry->d_un.d_val, name) == 0)
            return true;
    }
    return false;
}

bool image_has_dwarf(const struct image *image)
{
    return image_section(image, ".debug_info") || image_section(image, ".zdebug_info");
}

bool section_is_plt(const struct image *image, const Elf64_Shdr *section)
{
    const char *name = image_section_name(image, section);
    return strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0;
}

bool symbol_is_in_code(const struct image *image, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        ELF64_ST_TYPE(symbol->st_info) == STT_TLS ||
        symbol->st_value - image->code_start > image->code_end - image->code_start)
        return false;
    /* Section indices go stale when patchelf or sstrip changes the section headers. */
    const Elf64_Phdr *segment = image_segment_at(image, symbol->st_value);
    return segment && (segment->p_flags & PF_X);
}

struct cursor image_build_id(const struct image *image)
{
    for (uint32_t i = 1; i < image->section_count; i++) {
        if (image->sections[i].sh_type != SHT_NOTE)
            continue;
        struct cursor notes = image_section_bytes(image, &image->sections[i]);
        while (cursor_left(&notes) > 0) {
            uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
            uint32_t type = cursor_u32(&notes);
            const uint8_t *name = cursor_bytes(&notes, align_up(name_size, 4));
            struct cursor content = cursor_slice(&notes, size);
            if (name && !content.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
                memcmp(name, "GNU", 4) == 0)
                return content;
            cursor_seek(&notes, align_up(notes.pos, 4));
        }
    }
    return cursor_make(NULL, 0);
}

uint64_t image_loaded_size(const struct image *image)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < image->segment_count; i++)
        size += image->segments[i].p_type == PT_LOAD ? image->segments[i].p_filesz : 0;
    return size;
}

void image_identity(const struct image *image, uint8_t identity[IMAGE_IDENTITY_SIZE])
{
    uint64_t low = 0, high = 0;
    for (uint32_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (!section_is_code(section))
            continue;
        XXH128_hash_t hash = XXH3_128bits_withSeed(image->data + section->sh_offset,
                                                   section->sh_size, section->sh_addr);
        low += hash.low64;
        high += hash.high64;
    }
    store_u64(identity, low);
    store_u64(identity + 8, high);
}
