#pragma once
#include "profile/llvm/profile.h"

/* Renames the functions of a finished sum by a file with "OLD NEW" on each line, and sums those
 * that then have one name and hash. Call targets keep their old names, as in llvm-profdata. */
bool llvm_remap_names(struct llvm_profile *profile, const struct file *map, struct error *err);
