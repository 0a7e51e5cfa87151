/* Merging the profiles of binaries that hone instrumented, raw and merged. */
#pragma once
#include "merge/merge_job.h"

/* Writes `sum` to the job's output, and moves it into the job's summary. */
bool write_edge_sum(struct merge_job *job, struct edge_profile *sum, struct error *err);
