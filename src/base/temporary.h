/* Files and folders that must not outlive the process. */
#pragma once
#include "base/error.h"

/* `path` is borrowed until temporary_remove. */
void temporary_register(const char *path);

/* Removes a registered file, or a folder with all that is in it. */
void temporary_remove(const char *path);

/* Removes everything registered. Safe in a signal handler. */
void temporary_remove_all(void);

/* Makes and registers a folder under TMPDIR. Free the name after temporary_remove. */
char *temporary_folder(struct error *err);
/* The same under `parent`. Sets errno on failure. */
char *temporary_folder_in(const char *parent, const char *prefix);

/* Removes any file or folder, registered or not. It follows no links. */
void remove_tree(const char *path);
