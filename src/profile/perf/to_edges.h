/* What a perf recording says about one binary, as an edge profile. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/perf/profile.h"

/* A binary is matched by build id, or by inode or name if the recording has no id for it. */
bool is_recorded_module(const struct perf_module *module, const struct image *binary);

/* Sets the error for a binary that is none of the modules. Returns false. */
bool explain_missing_module(const struct perf_profile *recording, const struct image *binary,
                            struct error *err);

/* Adds the branch records of the file that `ran` or, if it has none, its samples. That file is
 * `binary`, or hone's output for it, whose addresses are then mapped back. */
bool perf_to_edges(const struct perf_profile *recording, const struct image *ran,
                   const struct image *binary, struct edge_profile *profile, struct error *err);
