/* Finds the file that hone made one of its outputs from. */
#pragma once
#include "base/error.h"

/* If `path` is hone's own output and its original can be found, the remedy says where that is. */
void point_to_original(const char *path, struct error *err);
