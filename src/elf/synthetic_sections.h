/* Section headers for a file that has none, made from its program headers and dynamic entries. */
#pragma once
#include "elf/image.h"

/* Sets the sections and their names in an image whose segments and dynamic entries have been read.
 * The sections cover every loaded byte behind the headers. False if they would be too many. */
bool synthesize_sections(struct image *image);
