/* Replaces the content of a file that may be in use, and may have several names.
 *
 * Each name changes by one rename, so at any moment it leads to a whole file. What to do is decided
 * from the content that each name holds, so a second call finishes one that was killed, and a name
 * that holds anything else, such as a newer release, is never touched. */
#pragma once
#include "base/vector.h"
#include "sets/fingerprint.h"

/* Each name that holds `old` gets a copy of `source`, which must hold `new`. The copy has the
 * owner, mode, times and extended attributes of the file that it replaces, and the names stay hard
 * links of each other. Sets `replaced` to how many names changed. */
bool replace_content(const string_vector *paths, const struct fingerprint *old,
                     const struct fingerprint *new, const char *source, size_t *replaced,
                     struct error *err);
