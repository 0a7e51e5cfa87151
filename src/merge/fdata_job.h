/* Reading and writing fdata, for the commands that take it. */
#pragma once
#include "merge/merge_job.h"
#include "profile/edges/edges.h"
#include "profile/fdata/yaml.h"
#include "rewrite/load/binary.h"

/* Calls fdata_read, and warns if the last line may be cut. Any worker may call it. */
bool read_fdata_file(struct fdata *sum, const struct file *file, uint64_t weight,
                     const struct listener *listener, struct error *err);

/* Fills an empty sum from fdata, from YAML or from one of hone's edge profiles. */
bool load_as_fdata(struct fdata *sum, const struct file *file, const struct listener *listener,
                   struct error *err);

bool write_fdata_file(const struct fdata *sum, const char *path, struct error *err);
bool write_yaml_file(const struct yaml_profile *yaml, const char *path, struct error *err);

uint64_t count_fdata_matches(const struct binary *binary, const struct fdata *fdata);

/* Adds the entries that match the binary to `profile`, and warns of the others. Fails if most
 * entries do not match. */
bool train_with_fdata(const struct binary *binary, const struct fdata *fdata,
                      struct edge_profile *profile, const struct listener *listener,
                      struct error *err);
