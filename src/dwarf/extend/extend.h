/* Makes DWARF describe the copies of code as well as the originals.
 *
 * A copied function gets a second tree of entries at the end of its own unit, as if the compiler
 * had cloned it: a debugger then plants breakpoints in both, and finds the same types and statics.
 * The unit's line program gains sequences for the copies. Existing entries keep their size and
 * their place in the unit, so only references between units change. */
#pragma once
#include "base/buffer.h"
#include "dwarf/extend/code_map.h"
#include "elf/image.h"

/* The new content of a section that is not loaded. */
struct debug_replacement {
    const char *name;
    uint32_t section;      /* in the input; 0 for one to add, of type SHT_PROGBITS */
    uint64_t flags;        /* for sh_flags: it is compressed if the input's was */
    struct buffer content; /* empty for an index of names or addresses that is now out of date */
};
typedef VECTOR(struct debug_replacement) debug_replacement_vector;

/* Adds nothing for an image without DWARF. Free the replacements either way. */
bool extend_debug_info(const struct image *image, const struct code_map *map,
                       debug_replacement_vector *replacements, struct error *err);
void debug_replacements_free(debug_replacement_vector *replacements);
