/* Names for the kernel's addresses in a recording. */
#pragma once
#include "profile/perf/profile.h"

/* Fills the code list of KERNEL_MODULE from the first of these that has addresses: the kallsyms
 * option; a vmlinux among the binaries; the kallsyms saved with the recording or in perf's cache;
 * /proc/kallsyms, if the same kernel is running; an installed vmlinux with the recorded build id.
 * If none has, it adds a warning that says why. */
void read_kernel_symbols(struct perf_profile *profile);
