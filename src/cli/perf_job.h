/* perf recordings as profiles of one binary, for optimize and merge. */
#pragma once
#include "cli/merge_job.h"
#include "rewrite/program.h"

/* Prints the reader's warnings. If it fails it has added nothing. */
bool add_recording(struct edge_profile *profile, const struct image *binary,
                   const struct file *file, uint64_t weight, struct error *err);

/* Writes an edge profile of the job's one binary. */
bool perf_merge_hook(struct merge_job *job, struct error *err);
