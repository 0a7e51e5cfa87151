/* Every entry of a file's debug information, for the few jobs that have no address to start from.
 */
#pragma once
#include "dwarf/debug_file.h"

typedef void die_visit(void *context, Dwarf_Die *die);

/* False if the file has no DWARF. Strings in an entry last only until the walk ends. */
bool walk_dies(const struct debug_file *file, int tag, die_visit *visit, void *context);
