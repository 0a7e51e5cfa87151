/* Finds the file that hone made one of its outputs from. */
#pragma once
#include "base/error.h"

/* NULL unless `path` is hone's own output and its original is in a registry, at the path that a
 * bundle names, in the same folder or in the current one. The caller frees it. */
char *find_original(const char *path);

/* If `path` is hone's own output and its original can be found, the remedy says where that is. */
void point_to_original(const char *path, struct error *err);
