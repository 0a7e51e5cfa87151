/* The files that come with hone, wherever it has been built or installed. */
#pragma once
#include "base/error.h"

/* The absolute folder in which `name`, a relative path, is found; NULL if it is missing. The caller
 * frees it. */
char *find_library_folder(const char *name, struct error *err);
char *find_header_folder(const char *name, struct error *err);
