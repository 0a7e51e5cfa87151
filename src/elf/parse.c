/* Checks that a file is a whole and consistent ELF image. */
#include "base/memory.h"
#include "elf/synthetic_sections.h"

#include <inttypes.h>

/* Offsets within an image fit in 32 bits. hone's own output may take somewhat over 2 GiB. */
static const uint64_t MEMORY_LIMIT = 3ULL << 30;
enum { SEGMENT_LIMIT = 256, SECTION_LIMIT = 32768, ALIGNMENT_LIMIT = 1 << 30 };

static const char COPY_AGAIN[] = "copy or build it again";

static bool is_cut(const struct image *image, const char *part, struct error *err)
{
    return FAIL(err, image->path, COPY_AGAIN, "the ELF file is cut short: it ends before %s", part);
}

static bool is_inconsistent(const struct image *image, const char *what, struct error *err)
{
    return FAIL(err, image->path, COPY_AGAIN, "the ELF file is inconsistent: %s", what);
}

static bool check_is_elf(const struct image *image, struct error *err)
{
    const char *path = image->path;
    if (image->size == 0)
        return FAIL(err, path, "name a program or a shared library", "the file is empty");
    if (image->size >= 2 && memcmp(image->data, "#!", 2) == 0)
        return FAIL(err, path, "name the binary that it runs, or its interpreter",
                    "it is a script, not an ELF binary");
    if (image->size >= 8 && memcmp(image->data, "!<arch>\n", 8) == 0)
        return FAIL(err, path, "link it first, and name the program",
                    "it is an archive of object files, not a finished ELF binary");
    if (image->size < SELFMAG || memcmp(image->data, ELFMAG, SELFMAG) != 0)
        return FAIL(err, path, "name a program or a shared library", "it is not an ELF file");
    if (image->size < sizeof(Elf64_Ehdr))
        return is_cut(image, "its header does", err);
    if (image->data[EI_CLASS] != ELFCLASS64 || image->data[EI_DATA] != ELFDATA2LSB)
        return FAIL(err, path, "build it for x86-64 or AArch64",
                    "it is for an architecture that hone does not support (%s)",
                    image->data[EI_CLASS] != ELFCLASS64 ? "32-bit" : "big-endian");
    return true;
}

static bool check_type(const struct image *image, struct error *err)
{
    uint16_t type = image->header->e_type;
    if (type == ET_REL)
        return FAIL(err, image->path, "link it first, and name the program",
                    "it is an object file, not a finished binary");
    if (type != ET_EXEC && type != ET_DYN)
        return FAIL(err, image->path, "name a program or a shared library", "it is %s",
                    type == ET_CORE ? "a core dump" : "an ELF file of an unknown type");
    return true;
}

static bool is_valid_alignment(uint64_t alignment)
{
    return (alignment & (alignment - 1)) == 0 && alignment <= ALIGNMENT_LIMIT;
}

static bool add_load_segment(struct image *image, const Elf64_Phdr *segment, struct error *err)
{
    if (segment->p_filesz > segment->p_memsz ||
        !range_fits(segment->p_vaddr, segment->p_memsz, UINT64_MAX / 4))
        return is_inconsistent(image, "a segment has an impossible size", err);
    if (!is_valid_alignment(segment->p_align) || (segment->p_vaddr - segment->p_offset) % 4096 != 0)
        return is_inconsistent(image, "a segment is misaligned", err);
    if (segment->p_vaddr < image->end)
        return is_inconsistent(image, "its segments overlap or are out of order", err);
    if (image->end == 0)
        image->start = segment->p_vaddr;
    image->end = segment->p_vaddr + segment->p_memsz;
    return true;
}

static bool read_segments(struct image *image, struct error *err)
{
    const Elf64_Ehdr *header = image->header;
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phoff % 8 != 0 ||
        header->e_phnum > SEGMENT_LIMIT)
        return is_inconsistent(image, "its table of program headers is malformed", err);
    if (!range_fits(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), image->size))
        return is_cut(image, "its program headers do", err);
    image->segments = (const Elf64_Phdr *)(image->data + header->e_phoff);
    image->segment_count = header->e_phnum;
    for (uint32_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_filesz && !range_fits(segment->p_offset, segment->p_filesz, image->size))
            return is_cut(image, "its segments do", err);
        if (segment->p_type == PT_LOAD && !add_load_segment(image, segment, err))
            return false;
    }
    if (image->end == 0)
        return is_inconsistent(image, "it has nothing to load", err);
    if (image->end - image->start > MEMORY_LIMIT)
        return FAIL(err, image->path, "allocate its largest arrays at run time",
                    "it takes %" PRIu64 " MiB of address space, and the limit is %" PRIu64,
                    (image->end - image->start) >> 20, MEMORY_LIMIT >> 20);
    return true;
}

/* patchelf leaves sections that run from one segment into the next. */
static bool section_matches_segment(const struct image *image, const Elf64_Shdr *section)
{
    for (uint64_t done = 0; done < section->sh_size;) {
        struct cursor loaded = image_bytes_at(image, section->sh_addr + done);
        if (loaded.data != image->data + section->sh_offset + done ||
            (section_is_code(section) && loaded.size < section->sh_size))
            return false;
        done += loaded.size;
    }
    return true;
}

static bool check_section(struct image *image, const Elf64_Shdr *section, struct error *err)
{
    if (section->sh_link >= image->section_count || !is_valid_alignment(section->sh_addralign))
        return is_inconsistent(image, "a section header is malformed", err);
    if (section->sh_type == SHT_NOBITS || section->sh_type == SHT_NULL)
        return true;
    if (!range_fits(section->sh_offset, section->sh_size, image->size))
        return is_cut(image, "its sections do", err);
    if (image->segment_count && (section->sh_flags & SHF_ALLOC) && section->sh_size &&
        !section_matches_segment(image, section))
        return is_inconsistent(image, "a section lies outside its segment", err);
    if (section_is_code(section)) {
        if (image->code_end == 0 || section->sh_addr < image->code_start)
            image->code_start = section->sh_addr;
        image->code_end = MAXIMUM(image->code_end, section->sh_addr + section->sh_size);
    }
    return true;
}

static bool is_string_table(const struct image *image, uint32_t index)
{
    if (index == 0 || index >= image->section_count)
        return false;
    const Elf64_Shdr *section = &image->sections[index];
    return section->sh_type == SHT_STRTAB && section->sh_size > 0 &&
           image->data[section->sh_offset + section->sh_size - 1] == '\0';
}

static bool find_section_headers(struct image *image, struct error *err)
{
    const Elf64_Ehdr *header = image->header;
    if (header->e_shoff == 0 || (header->e_shnum == 0 && header->e_shstrndx != SHN_XINDEX))
        return synthesize_sections(image) ||
               is_inconsistent(image, "it has too many segments to do without section headers",
                               err);
    if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shoff % 8 != 0 ||
        header->e_shnum == 0 || header->e_shnum > SECTION_LIMIT)
        return is_inconsistent(image, "its table of section headers is malformed", err);
    if (!range_fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), image->size))
        return is_cut(image, "its section headers do", err);
    image->sections = (const Elf64_Shdr *)(image->data + header->e_shoff);
    image->section_count = header->e_shnum;
    if (image->sections[0].sh_type != SHT_NULL)
        return is_inconsistent(image, "its first section header is not empty", err);
    return true;
}

static bool read_sections(struct image *image, struct error *err)
{
    if (!find_section_headers(image, err))
        return false;
    for (uint32_t i = 1; i < image->section_count; i++)
        if (!check_section(image, &image->sections[i], err))
            return false;
    if (image_has_section_headers(image)) {
        if (!is_string_table(image, image->header->e_shstrndx))
            return is_inconsistent(image, "its section names are malformed", err);
        image->section_names =
            image_section_bytes(image, &image->sections[image->header->e_shstrndx]);
    }
    return true;
}

static bool check_has_code(const struct image *image, struct error *err)
{
    return image->code_end ||
           FAIL(err, image->path, "name the program, not its separate debug file",
                "it holds no code");
}

static bool read_symbols(struct image *image, uint32_t type, struct symbol_table *table,
                         struct error *err)
{
    for (uint32_t i = 1; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (section->sh_type != type)
            continue;
        size_t count = section->sh_size / sizeof(Elf64_Sym);
        if (table->section || section->sh_entsize != sizeof(Elf64_Sym) ||
            section->sh_offset % 8 != 0 || section->sh_info > count ||
            !is_string_table(image, section->sh_link))
            return is_inconsistent(image, "a symbol table is malformed", err);
        const Elf64_Shdr *names = &image->sections[section->sh_link];
        *table = (struct symbol_table){
            .symbols = (const Elf64_Sym *)(image->data + section->sh_offset),
            .count = count,
            .local_count = section->sh_info,
            .names = (const char *)image->data + names->sh_offset,
            .names_size = names->sh_size,
            .section = i,
        };
    }
    return true;
}

static bool read_dynamic(struct image *image, struct error *err)
{
    const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
    if (!segment)
        return true;
    struct cursor loaded = image_bytes_at(image, segment->p_vaddr);
    const uint8_t *entries = cursor_bytes(&loaded, segment->p_filesz);
    if (!entries || (size_t)(entries - image->data) % 8 != 0)
        return is_inconsistent(image, "its dynamic section lies outside its segment", err);
    image->dynamic = (const Elf64_Dyn *)entries;
    image->dynamic_count = segment->p_filesz / sizeof(Elf64_Dyn);
    return image_dynamic(image, DT_NULL) ||
           is_inconsistent(image, "its dynamic section has no end", err);
}

bool image_parse(struct image *image, const char *path, const void *data, size_t size,
                 struct error *err)
{
    *image = (struct image){.path = path, .data = data, .size = size, .header = data};
    return check_is_elf(image, err) && check_type(image, err) && read_segments(image, err) &&
           read_dynamic(image, err) && read_sections(image, err) && check_has_code(image, err) &&
           read_symbols(image, SHT_SYMTAB, &image->symtab, err) &&
           read_symbols(image, SHT_DYNSYM, &image->dynsym, err);
}

bool image_parse_debug_file(struct image *image, const char *path, const void *data, size_t size,
                            struct error *err)
{
    *image = (struct image){.path = path, .data = data, .size = size, .header = data};
    if (!check_is_elf(image, err))
        return false;
    if (image->header->e_shoff == 0 || image->header->e_shnum == 0)
        return FAIL(err, path, "name a debug file", "it has no sections");
    return read_sections(image, err) && read_symbols(image, SHT_SYMTAB, &image->symtab, err);
}
