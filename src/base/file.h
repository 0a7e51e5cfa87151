/* Input files, whole and read-only. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct file {
    const char *path; /* borrowed */
    const uint8_t *data;
    size_t size;
    bool mapped;
    bool is_stream; /* it cannot be read again */
};

/* Maps a regular file, unless it is small; reads a pipe to its end, up to 4 GiB. "-" is standard
 * input. No output can replace the file afterwards; see inputs.h. */
bool file_open(struct file *file, const char *path, struct error *err);
void file_close(struct file *file);

/* Gives back the memory of whole pages that have been read. They can still be read again. */
void file_release(const struct file *file, size_t offset, size_t size);

bool is_folder(const char *path);
bool is_regular_file(const char *path);

/* Adds `path` or, for a folder, the regular files below it in sorted order. It skips names that
 * start with a dot, which writers use for unfinished files, and NAME.aside-N, which a runtime uses
 * for a damaged or foreign profile. */
bool list_files(const char *path, string_vector *paths, struct error *err);
