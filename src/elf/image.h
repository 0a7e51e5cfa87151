/* A finished 64-bit little-endian ELF program or library. Parsing checks every header and table
 * against the file, so that what this offers can be used without further checks. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"

#include <elf.h>

enum { IMAGE_IDENTITY_SIZE = 16, SYNTHETIC_SECTION_LIMIT = 64 };

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count, local_count;
    const char *names; /* ends with a zero */
    size_t names_size;
    uint32_t section; /* 0 if there is no table, or if it is a separate debug file's */
};

/* It may point into itself, so it must not be copied. */
struct image {
    const char *path;
    const uint8_t *data; /* borrowed; aligned to 8 bytes */
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    const Elf64_Shdr *sections;
    uint32_t segment_count, section_count;
    struct cursor section_names; /* ends with a zero */
    const Elf64_Dyn *dynamic;    /* with its closing and spare DT_NULL entries */
    size_t dynamic_count;
    struct symbol_table symtab, dynsym;
    uint64_t start, end;           /* of memory */
    uint64_t code_start, code_end; /* from the first executable section to the last */
    /* What `sections` points to if the file has no section headers. */
    Elf64_Shdr synthetic_sections[SYNTHETIC_SECTION_LIMIT];
};

bool image_parse(struct image *image, const char *path, const void *data, size_t size,
                 struct error *err);

/* For a file that holds only debug information, or for any other ELF file whose segments do not
 * matter. Reads the sections and `symtab`. */
bool image_parse_debug_file(struct image *image, const char *path, const void *data, size_t size,
                            struct error *err);

static inline bool image_is_relocatable(const struct image *image)
{
    return image->header->e_type == ET_DYN;
}

static inline bool image_has_section_headers(const struct image *image)
{
    return image->sections != image->synthetic_sections;
}

/* These give NULL for what is missing. */
const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);
const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address);
const Elf64_Shdr *image_section(const struct image *image, const char *name);
const Elf64_Shdr *image_section_at(const struct image *image, uint64_t address);
const Elf64_Dyn *image_dynamic(const struct image *image, int64_t tag);

const char *image_section_name(const struct image *image, const Elf64_Shdr *section);
struct cursor image_section_bytes(const struct image *image, const Elf64_Shdr *section);

/* The file's bytes from `address` to the end of its segment; failed if it has none there. */
struct cursor image_bytes_at(const struct image *image, uint64_t address);

/* Whether the range is in the file and cannot change once the loader has relocated it. */
bool image_is_constant(const struct image *image, uint64_t address, uint64_t size);

bool image_needs_library(const struct image *image, const char *name);
bool image_has_dwarf(const struct image *image);
bool section_is_plt(const struct image *image, const Elf64_Shdr *section);
bool symbol_is_in_code(const struct image *image, const Elf64_Sym *symbol);

/* Empty without one. */
struct cursor image_build_id(const struct image *image);

/* The bytes of the file that are loaded, which stripping does not change. */
uint64_t image_loaded_size(const struct image *image);

/* A hash of the code and its addresses, which stripping does not change. */
void image_identity(const struct image *image, uint8_t identity[IMAGE_IDENTITY_SIZE]);

static inline const char *symbol_name(const struct symbol_table *table, const Elf64_Sym *symbol)
{
    return symbol->st_name < table->names_size ? table->names + symbol->st_name : "";
}

/* The functions that run when the file is loaded or unloaded. */
static inline bool section_is_constructor_array(const Elf64_Shdr *section)
{
    return (section->sh_type == SHT_INIT_ARRAY || section->sh_type == SHT_FINI_ARRAY) &&
           (section->sh_flags & SHF_ALLOC);
}

static inline bool section_is_code(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_PROGBITS && section->sh_size > 0 &&
           (section->sh_flags & SHF_ALLOC) && (section->sh_flags & SHF_EXECINSTR);
}
