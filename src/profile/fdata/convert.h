/* Between fdata and hone's edge profiles, where no binary is at hand. */
#pragma once
#include "profile/edges/edges.h"
#include "profile/fdata/fdata.h"

/* Adds a settled, incomplete profile, which came from `path`, as BOLT's own instrumentation would
 * have written it. What is not in a function that the profile names is outside. */
void fdata_add_edges(struct fdata *sum, const struct edge_profile *profile, const char *path);

/* Fills an empty profile and settles it. Its addresses are made up, so it serves only for viewing.
 */
void fdata_to_edges(const struct fdata *sum, struct edge_profile *profile);
