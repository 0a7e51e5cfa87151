/* Finds what a recording's modules were: the same build of each binary, and the kernel's symbols.
 * What is no longer in its place may be in the cache that perf record keeps. */
#pragma once
#include "profile/perf/names.h"

bool is_recorded_build(const struct perf_module *module, const struct build_id *id);

/* NULL, and in most cases a warning, if there is no such file. */
struct symbolizer *open_module_binary(struct perf_profile *profile,
                                      const struct perf_module *module,
                                      const struct naming_options *options);

/* Fills the code list of KERNEL_MODULE, if it can. */
void read_kernel_module(struct perf_profile *profile);
