/* Split DWARF keeps a skeleton of each unit in the binary, and the rest in a .dwo or .dwp file. A
 * split unit cannot refer to another, as an inlined call needs, and its file is not hone's to edit.
 * So the output gets a whole unit in place of each skeleton. */
#pragma once
#include "dwarf/extend/sections.h"

/* Appends the whole units to `x->in`, and lists the skeletons that they replace. A file that is
 * missing costs a warning. A fault of the binary itself is left in `x`. */
bool join_split_files(struct debug_sections *x, const struct debug_input *input, struct error *err);
