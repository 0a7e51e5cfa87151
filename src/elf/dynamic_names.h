/* What refers to the strings of .dynstr. */
#pragma once
#include "base/vector.h"
#include "elf/image.h"

/* Whether the loader's tables of symbols and of their names are the sections that `dynsym` shows.
 */
bool has_plain_dynamic_names(const struct image *image);

/* Adds every offset in .dynstr that something other than a symbol may hold: the names of libraries,
 * folders and versions. Some are numbers that only look like offsets. False if it cannot find all.
 */
bool list_other_name_offsets(const struct image *image, u32_vector *offsets);
