/* A folder in which several instrumented binaries have counted has one sum for each of them. */
#pragma once
#include "merge/merge_job.h"

struct folder_part {
    char *title, *path; /* the binary's name, and a profile of it */
};

struct folder_parts {
    VECTOR(struct folder_part) list;
    char *scratch; /* holds the sums; may be NULL */
};

/* Adds nothing unless `path` is a folder with the edge profiles of two binaries or more. `settings`
 * is a job without inputs or output. */
bool sum_each_binary(const char *path, const struct merge_job *settings, struct folder_parts *parts,
                     struct error *err);

void folder_parts_add(struct folder_parts *parts, const char *title, const char *path);
void folder_parts_free(struct folder_parts *parts);
