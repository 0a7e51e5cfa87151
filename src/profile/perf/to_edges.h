/* What a perf recording says about one binary, as an edge profile. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/perf/profile.h"

/* Fills an empty profile from the binary's branch records or, if it has none, from its samples. The
 * binary is matched by build id, or by inode or name if the recording has no id for it. */
bool perf_to_edges(const struct perf_profile *recording, const struct image *binary,
                   struct edge_profile *profile, struct error *err);
