/* Finds the other names of a file. A rename or a bind mount affects only one name. */
#pragma once
#include "base/vector.h"

/* Adds `path`, which is absolute, and then the file's other hard links. Returns how many it did not
 * find. The search starts in the file's folder and widens to its top-level folder, such as /usr,
 * within one mount and a limit of entries. It enters no hidden folder. Links that lie further off
 * belong to backups and caches, such as perf's ~/.debug, which should keep the original. */
size_t find_hard_links(const char *path, string_vector *names);
