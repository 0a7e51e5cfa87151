#pragma once
#include "merge/merge_job.h"

/* Sums any inputs that `hone optimize` takes into an edge profile of the job's first binary. */
bool merge_for_binary(struct merge_job *job, struct error *err);
