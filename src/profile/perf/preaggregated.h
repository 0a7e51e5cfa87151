/* The text that `perf2bolt --pa` reads in place of a recording. A place is a hexadecimal address,
 * after "BUILD-ID:" if it may be in another binary, or after "X:" if it is.
 *
 *     E event
 *     S place count                    samples
 *     B from to count mispredicted     a taken branch
 *     F start end count                code that ran straight through; also f and r
 *     T from start end count           a taken branch and the code after it; also R */
#pragma once
#include "base/file.h"
#include "profile/edges/edges.h"

/* Adds the branches or, if there are none or `wants_samples`, the samples. `ran` and `binary` are
 * as for perf_to_edges. `*event` gets a name that the caller frees, or NULL. */
bool preaggregated_to_edges(const struct file *file, const struct image *ran,
                            const struct image *binary, bool wants_samples,
                            struct edge_profile *profile, char **event, struct error *err);
