/* An ELF file open in libelf, and the search for its separate debug file. */
#pragma once
#include "base/arena.h"
#include "dwarf/symbolizer.h"

#include <elfutils/libdw.h>
#include <gelf.h>

struct debug_file {
    Elf *elf; /* NULL if it is not open */
    int fd;
};

bool debug_file_open(struct debug_file *file, const char *path, struct error *err);
void debug_file_close(struct debug_file *file);

struct build_id debug_file_build_id(const struct debug_file *file);

/* "" if it has none. */
const char *debug_file_section_name(const struct debug_file *file, const GElf_Shdr *header);
bool debug_file_has_dwarf(const struct debug_file *file);

#define DEBUG_ROOT "/usr/lib/debug"

/* What a binary says of its separate debug file. */
struct debug_link {
    struct build_id id;
    const char *name; /* from .gnu_debuglink; NULL without one */
    uint32_t checksum;
};

/* For a file with that build id and content. The ids decide if both have one. */
bool debug_link_matches(const struct debug_link *link, const struct build_id *id, const void *bytes,
                        size_t size);

/* Looks where gdb does, by build id and by name, in DEBUG_ROOT and the folders of HONE_DEBUG_PATH.
 * Never on the network. Returns a path that the caller frees, or NULL. */
char *debug_file_locate(const struct debug_link *link, const char *binary);

/* Locates the file and opens it. */
bool debug_file_find_separate(const struct debug_file *binary, const char *path,
                              struct debug_file *found);

/* NULL on failure. Compressed sections are unpacked into `arena`. */
Dwarf *debug_file_begin_dwarf(const struct debug_file *file, struct arena *arena);
