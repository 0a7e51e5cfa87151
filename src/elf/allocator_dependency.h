/* Makes a program load an allocator from a search path, if there is one there. See
 * runtime/alloc/fallback.h. */
#pragma once
#include "elf/extension.h"

/* Puts FALLBACK_LIBRARY first among the needed libraries, and `search_path` first in the run path.
 * It adds a read-only section, so call it after the last section of code. */
bool add_allocator_dependency(struct extension *ext, const char *search_path, struct error *err);
