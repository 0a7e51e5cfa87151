/* Makes DWARF describe the copies of code as well as the originals.
 *
 * A copied function gets a second tree of entries at the end of its own unit, as if the compiler
 * had cloned it: a debugger then plants breakpoints in both, and finds the same types and statics.
 * A callee that hone inlined gets a tree inside its caller's. The unit's line program gains
 * sequences for the copies. Existing entries keep their size and their place in the unit, so only
 * references between units change. */
#pragma once
#include "base/buffer.h"
#include "base/listener.h"
#include "dwarf/extend/code_map.h"
#include "elf/image.h"

struct debug_input {
    const struct image *binary;
    const struct image *holder; /* of the DWARF: the binary, or its separate debug file */
    const char *destination;    /* the path that the result will have; may be NULL */
    const struct listener *listener;
};

/* The new content of a section that is not loaded. */
struct debug_replacement {
    const char *name;
    uint64_t flags;        /* for sh_flags: it is compressed if the input's was */
    struct buffer content; /* empty for an index of names or addresses that is now out of date */
};
typedef VECTOR(struct debug_replacement) debug_replacement_vector;

/* Adds nothing for an image without DWARF. Free the replacements either way. */
bool extend_debug_info(const struct debug_input *input, const struct code_changes *changes,
                       debug_replacement_vector *replacements, struct error *err);
void debug_replacements_free(debug_replacement_vector *replacements);
