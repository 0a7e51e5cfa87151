/* File names. The caller frees each returned string. */
#pragma once
#include <stdbool.h>

char *folder_of(const char *path);

/* The path with another last name. */
char *path_beside(const char *path, const char *name);

/* Makes the path absolute and resolves every link in it but the last name, which need not exist.
 * Returns NULL, with errno set, if its folder is missing. */
char *path_as_named(const char *path);

/* Whether two paths lead to one file, or would once it is created. */
bool is_same_file(const char *a, const char *b);

/* Finds a program as a shell would: a name without a slash is looked up in PATH. Returns NULL if
 * there is none. */
char *find_program(const char *name);

/* Creates the folder and its missing parents. Sets errno on failure. */
bool make_folders(const char *path, unsigned mode);
