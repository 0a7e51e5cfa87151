/* The separate debug file of a tuned file in a bundle. It lies beside that file, and is named after
 * its build id. The tuned file's link holds its name and checksum, so no manifest has to. */
#pragma once
#include "base/error.h"

/* NULL if the tuned file has none. The caller frees it. */
char *debug_file_name(const char *tuned_path);

/* Puts it where debuggers look once the tuned file is at `path`: for root under its build id in
 * /usr/lib/debug, and for other users in the folder .debug beside `path`. */
bool install_debug_file(const char *tuned_path, const char *path, struct error *err);
/* `name` may be NULL. Its folder goes too, if that leaves it empty. */
void remove_debug_file(const char *name, const char *path);
