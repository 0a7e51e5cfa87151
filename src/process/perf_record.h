/* Training by `perf record`, for hone tune --sample. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

/* The best way of sampling that works on this machine; NULL if none does. */
const struct sampler *find_sampler(struct error *err);

/* What it records, for a message. */
const char *sampler_title(const struct sampler *sampler);

/* A command that records `command`, which takes `cpu_seconds`, to `path`. Both end with NULL. */
string_vector sampling_command(const struct sampler *sampler, double cpu_seconds, const char *path,
                               char *const *command);
