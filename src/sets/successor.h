/* Finds the file that an upgrade has put in the place of one whose name held its version. */
#pragma once
#include "sets/bundle.h"

/* For a file of the bundle whose path holds no regular file any more. Returns NULL if there is
 * none; the caller frees the path. It tries where the path leads now, where the library's SONAME
 * leads, and then the file in the folder with the highest version whose name differs only in that.
 */
char *find_successor(const struct bundle *bundle, const struct bundle_file *entry);
