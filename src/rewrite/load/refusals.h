#pragma once
#include "elf/image.h"

/* Fails for a file whose code cannot run from copies at all. */
bool check_rewritable(const struct image *image, struct error *err);

/* Whether .rodata has the string FIRST SECOND. It is given in two parts, because hone would
 * otherwise hold the string and find it in its own binary. */
bool has_read_only_string(const struct image *image, const char *first, const char *second);

/* Whether GraalVM or Mono compiled part of it. Their runtimes look up the return addresses of that
 * code, which has no unwind records, in tables of their own. */
bool has_managed_code(const struct image *image);
