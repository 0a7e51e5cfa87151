/* An ELF file open in libelf, and the search for its separate debug file. For the symbolizer. */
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

/* Looks where gdb does, by build id and by .gnu_debuglink, in /usr/lib/debug and the folders of
 * HONE_DEBUG_PATH. Never on the network. */
bool debug_file_find_separate(const struct debug_file *binary, const char *path,
                              struct debug_file *found);

/* NULL on failure. Compressed sections are unpacked into `arena`. */
Dwarf *debug_file_begin_dwarf(const struct debug_file *file, struct arena *arena);
