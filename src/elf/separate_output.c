#include "elf/separate_output.h"

#include "elf/sections.h"

#include <libdeflate.h>

#define SUFFIX ".debug"

/* Notes and symbols come from the output. */
static bool is_carried_over(const struct image *input, const Elf64_Shdr *section)
{
    uint32_t type = section->sh_type;
    return !(section->sh_flags & SHF_ALLOC) && !is_for_the_linker(section) && type != SHT_NOBITS &&
           type != SHT_NOTE && type != SHT_SYMTAB && type != SHT_STRTAB &&
           strcmp(image_section_name(input, section), SECTION_DEBUG_LINK) != 0;
}

void separate_output_begin(struct separate_output *debug, const struct image *input,
                           const char *name)
{
    *debug = (struct separate_output){input, .name = name};
    for (uint32_t i = 0; i < input->section_count; i++) {
        const Elf64_Shdr *header = &input->sections[i];
        VECTOR_PUSH(&debug->sections,
                    (struct output_section){*header, image_section_name(input, header), i,
                                            .is_dropped = !i || !is_carried_over(input, header)});
    }
}

void separate_output_free(struct separate_output *debug)
{
    free_sections(&debug->sections);
    buffer_free(&debug->file);
    buffer_free(&debug->link);
}

size_t debug_link_size(const struct separate_output *debug, size_t build_id_size)
{
    size_t length = debug->name ? strlen(debug->name) : 2 * build_id_size + strlen(SUFFIX);
    return align_up(length + 1, sizeof(uint32_t)) + sizeof(uint32_t);
}

struct writer {
    struct buffer *file;
    VECTOR(Elf64_Shdr) headers;
    struct buffer names;
};

/* With NULL for the bytes, the file has only the header. */
static void add_section(struct writer *w, const char *name, Elf64_Shdr header, const void *bytes,
                        size_t size)
{
    header.sh_name = (uint32_t)w->names.size;
    buffer_string(&w->names, name);
    if (bytes) {
        buffer_align(w->file, sizeof(uint64_t));
        header.sh_size = size;
    } else {
        header.sh_type = SHT_NOBITS;
    }
    header.sh_offset = w->file->size;
    buffer_bytes(w->file, bytes, bytes ? size : 0);
    VECTOR_PUSH(&w->headers, header);
}

/* They come first in the output too, so symbols have the same section in both files. */
static void add_loaded_sections(struct writer *w, const struct image *output)
{
    for (uint32_t i = 1; i < output->section_count && (output->sections[i].sh_flags & SHF_ALLOC);
         i++) {
        Elf64_Shdr header = output->sections[i];
        struct cursor bytes = image_section_bytes(output, &header);
        if (!(output->sections[header.sh_link].sh_flags & SHF_ALLOC))
            header.sh_link = 0;
        add_section(w, image_section_name(output, &header), header,
                    header.sh_type == SHT_NOTE ? bytes.data : NULL, bytes.size);
    }
}

/* A symbol of a section that only the output has becomes absolute. */
static void detach_symbols(struct buffer *table, size_t loaded_count)
{
    Elf64_Sym *symbols = (Elf64_Sym *)table->data;
    for (size_t i = 0; i < table->size / sizeof *symbols; i++)
        if (symbols[i].st_shndx >= loaded_count && symbols[i].st_shndx < SHN_LORESERVE)
            symbols[i].st_shndx = SHN_ABS;
}

static void add_other_sections(struct writer *w, struct separate_output *debug)
{
    size_t loaded_count = w->headers.count;
    for (size_t i = 1; i < debug->sections.count; i++) {
        struct output_section *section = &debug->sections.items[i];
        if (section->is_dropped)
            continue;
        Elf64_Shdr header = section->header;
        header.sh_link = 0;
        if (header.sh_type == SHT_SYMTAB) {
            detach_symbols(&section->content, loaded_count);
            header.sh_link = (uint32_t)w->headers.count - 1; /* its names come just before it */
        }
        struct cursor bytes =
            section->content.data
                ? cursor_make(section->content.data, section->content.size)
                : image_section_bytes(debug->input, &debug->input->sections[section->input_index]);
        add_section(w, section->name, header, bytes.data, bytes.size);
        buffer_free(&section->content);
    }
}

/* Tools compare their addresses with the output's. */
static void add_segments(struct buffer *file, const struct image *output)
{
    for (uint32_t i = 0; i < output->segment_count; i++) {
        Elf64_Phdr segment = output->segments[i];
        segment.p_offset = segment.p_filesz = 0;
        buffer_bytes(file, &segment, sizeof segment);
    }
}

static void make_link(struct separate_output *debug, struct cursor id)
{
    struct buffer *link = &debug->link;
    for (size_t i = 0; !debug->name && i < id.size; i++)
        buffer_printf(link, "%02x", id.data[i]);
    buffer_string(link, debug->name ?: SUFFIX);
    buffer_align(link, sizeof(uint32_t));
    buffer_u32(link, libdeflate_crc32(0, debug->file.data, debug->file.size));
}

void separate_output_finish(struct separate_output *debug, const struct image *output,
                            uint8_t *link)
{
    static const char NAMES[] = ".shstrtab";
    struct writer w = {.file = &debug->file};
    Elf64_Ehdr header = *output->header;
    buffer_zeros(w.file, sizeof header);
    add_segments(w.file, output);
    buffer_u8(&w.names, 0);
    VECTOR_PUSH(&w.headers, (Elf64_Shdr){0});
    add_loaded_sections(&w, output);
    add_other_sections(&w, debug);
    header.e_shstrndx = (uint16_t)w.headers.count;
    buffer_reserve(&w.names, sizeof NAMES);
    add_section(&w, NAMES, (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1}, w.names.data,
                w.names.size + sizeof NAMES);
    buffer_align(w.file, sizeof(uint64_t));
    header.e_phoff = sizeof header;
    header.e_shoff = w.file->size;
    header.e_shnum = (uint16_t)w.headers.count;
    buffer_bytes(w.file, w.headers.items, w.headers.count * sizeof *w.headers.items);
    memcpy(w.file->data, &header, sizeof header);
    make_link(debug, image_build_id(output));
    memcpy(link, debug->link.data, debug->link.size);
    VECTOR_FREE(&w.headers);
    buffer_free(&w.names);
}
