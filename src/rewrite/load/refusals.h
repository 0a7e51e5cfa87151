#pragma once
#include "elf/image.h"

/* Fails for a file whose code cannot run from copies at all. */
bool check_rewritable(const struct image *image, struct error *err);
