/* Views of a heap profile that has its history. */
#pragma once
#include "profile/common/size_timeline.h"
#include "profile/heap/profile.h"

/* Keeps only the selected threads and their processes. The peak becomes that of the largest of
 * those processes. */
void heap_profile_select(struct heap_profile *profile, const struct thread_filter *filter);

bool heap_has_timeline(const struct heap_profile *profile);

/* Sums the processes on one time axis. A span's owner is a site. Empty without a timeline. */
struct size_timeline heap_make_timeline(const struct heap_profile *profile);
