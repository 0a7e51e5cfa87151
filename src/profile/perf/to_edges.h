/* What a perf recording says about one binary, as an edge profile. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/perf/profile.h"

/* Fills an empty profile with the binary's branch records if there are any, and else its samples.
 * The binary is known by its build id, or by its inode or name if the recording has no id for it.
 */
bool perf_to_edges(const struct perf_profile *recording, const struct image *binary,
                   struct edge_profile *profile, struct error *err);
