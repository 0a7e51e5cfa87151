/* The separate debug file of a binary that is rewritten or checked. */
#pragma once
#include "base/file.h"
#include "elf/image.h"

/* The path that asks for no search. */
#define NO_DEBUG_FILE "none"

/* It must not be copied, as an image must not. */
struct separate_debug {
    char *path; /* NULL if there is none */
    struct file file;
    struct image image; /* only its sections and its symbols are read */
    Elf64_Sym *symbols; /* with the binary's section indices */
};

/* Opens `path`, which has to belong to the binary. With NULL, a binary without DWARF is searched
 * for as debug_file_locate does, and finding nothing is no failure. A binary without a symbol table
 * gets the debug file's as its `symtab`. Close it even if this fails. */
bool separate_debug_open(struct separate_debug *debug, struct image *binary, const char *path,
                         struct error *err);
void separate_debug_close(struct separate_debug *debug);

/* The file name in .gnu_debuglink, or NULL. */
const char *image_debug_link(const struct image *image, uint32_t *checksum);
