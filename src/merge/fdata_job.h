/* Reading and writing fdata, for the commands that take it. */
#pragma once
#include "merge/merge_job.h"
#include "profile/edges/edges.h"
#include "profile/fdata/fdata.h"
#include "rewrite/load/binary.h"

/* Calls fdata_read, and warns if the last line may be cut. Any worker may call it. */
bool read_fdata_file(struct fdata *sum, const struct file *file, uint64_t weight,
                     const struct listener *listener, struct error *err);

/* Fills an empty sum from fdata or from one of hone's edge profiles. */
bool load_as_fdata(struct fdata *sum, const struct file *file, const struct listener *listener,
                   struct error *err);

uint64_t count_fdata_matches(const struct binary *binary, const struct fdata *fdata);

/* Adds the entries that match the binary to `profile`, and warns of the others. Fails if most
 * entries do not match. */
bool train_with_fdata(const struct binary *binary, const struct fdata *fdata,
                      struct edge_profile *profile, const struct listener *listener,
                      struct error *err);
