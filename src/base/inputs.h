/* The files that this process takes as input. output_open and output_commit refuse to replace one,
 * under any name. file_open adds each file that it reads, so an input that only another input
 * names, such as a line of a list, is covered too. */
#pragma once
#include <stdbool.h>

/* These ignore anything but a regular file that is not empty. */
void inputs_add_open(int fd);
/* For a file that will be read later, or by another program. */
void inputs_add(const char *path);

/* Allows the file to be replaced after all, even if it is read again. */
void inputs_release(const char *path);

bool is_protected_input(const char *path);
