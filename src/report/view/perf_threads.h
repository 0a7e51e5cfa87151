/* `hone show --by` and `hone diff --by` for perf recordings: samples for each process or thread. */
#pragma once
#include "profile/perf/names.h"
#include "report/view/view.h"

/* Each row also names the group's hottest function. */
void show_perf_groups(const struct perf_profile *profile, const struct perf_names *names,
                      struct view *view);

/* Ids differ between runs, so groups are matched by name. */
void diff_perf_groups(const struct perf_profile *a, const struct perf_profile *b,
                      struct view *view);
