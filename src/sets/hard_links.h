/* Finds the other names of a file. A rename or a bind mount affects only one name. */
#pragma once
#include "base/vector.h"

/* Adds `path`, which is absolute, and then the file's other hard links. The search starts in the
 * file's folder and widens, within its file system and a limit of entries. Returns how many links
 * it did not find. */
size_t find_hard_links(const char *path, string_vector *names);
