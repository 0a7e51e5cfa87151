/* Finds the file of each module that a recording names. It must be the build that was recorded. A
 * file that has moved or changed may still be in the build-id cache that perf record keeps. */
#pragma once
#include "profile/perf/profile.h"

bool is_recorded_build(const struct perf_module *module, const struct build_id *id);

/* The path that `name` would have in perf's cache; "" without a build id. The caller frees it. */
char *perf_cache_path(const struct build_id *id, const char *name);

/* The path of a MODULE_FILE's binary. If there is none, it returns NULL and warns once. */
const char *find_module_binary(struct perf_profile *profile, struct perf_module *module);
