/* The kinds of profile that hone reads. A file's kind is recognized by its content. */
#pragma once
#include "base/file.h"

struct merge_job;

/* A magic number is certain. A text format without one is at best likely. */
enum match { MATCH_NONE, MATCH_LIKELY, MATCH_CERTAIN };

struct profile_kind {
    const char *name;  /* for JSON: "llvm" */
    const char *title; /* for messages: "an LLVM profile" */

    /* Looks only at the start of a file that is not empty. A damaged file should still match, so
     * that its reader can say what is wrong with it. */
    enum match (*recognise)(const uint8_t *data, size_t size);

    /* The kind that handles a mixture of its own files and this kind's. May be NULL. */
    const struct profile_kind *joins;

    /* Sums the job's inputs, writes job->output and fills job->summary. */
    bool (*merge)(struct merge_job *job, struct error *err);
    bool refuses_empty_files; /* otherwise a merge skips them */
};

extern const struct profile_kind kind_edges, kind_fdata, kind_heap, kind_llvm, kind_perf;

/* Returns NULL, with `err` set, for a file that is empty or is not a profile. */
const struct profile_kind *recognise_kind(const struct file *file, struct error *err);

/* list_files, but the folder of one perf recording gives only the file that has its header. */
bool list_profile_files(const char *path, string_vector *paths, struct error *err);

/* The kind that handles files of both kinds, or NULL. */
const struct profile_kind *common_kind(const struct profile_kind *a, const struct profile_kind *b);
