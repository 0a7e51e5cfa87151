/* Finds what a perf recording holds of a binary: its own samples, and those of its tuned files. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/perf/profile.h"
#include "rewrite/load/binary.h"

/* Adds them to `profile`, and sets `is_found` if there are any. A tuned file is sought among
 * `tuned_paths`, at the path that was recorded, and in perf's cache. */
bool add_recorded_binary(const struct perf_profile *recording, const struct binary *binary,
                         const const_string_vector *tuned_paths, struct edge_profile *profile,
                         bool *is_found, struct error *err);

/* The same for pre-aggregated text. It is of the first of `tuned_paths`, if there is one. See
 * preaggregated_to_edges. */
bool add_preaggregated(const struct file *text, const struct image *binary,
                       const const_string_vector *tuned_paths, bool wants_samples,
                       struct edge_profile *profile, char **event, struct error *err);
