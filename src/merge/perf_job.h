/* perf recordings as profiles of one binary, for optimize and merge. */
#pragma once
#include "merge/merge_job.h"
#include "profile/edges/edges.h"
#include "rewrite/load/binary.h"

/* Passes on the reader's warnings. If it fails it has added nothing. */
bool add_recording(struct edge_profile *profile, const struct image *binary,
                   const struct file *file, uint64_t weight, const struct listener *listener,
                   struct error *err);
