/* Running a command with a library of hone's in LD_PRELOAD. */
#pragma once
#include "base/error.h"

/* Puts the library first in this process's LD_PRELOAD. */
bool preload_library(const char *path, struct error *err);

/* Sets `err` to the reason why the command's program did not start that library. */
void explain_missing_preload(const char *program, const char *library, struct error *err);
