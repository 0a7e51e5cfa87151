/* A program built with -fprofile-correlate, or LLVM's -profile-correlate, writes only counters.
 * Its records and names stay in the binary: in sections that are not loaded, or in the DWARF. */
#pragma once
#include "profile/llvm/raw.h"

/* NULL without paths, which are borrowed. A binary is opened when a profile first needs one, and
 * is chosen by build id. Several threads may use the result. */
struct llvm_correlator *llvm_correlator_new(const char *const *paths, size_t count);
void llvm_correlator_free(struct llvm_correlator *correlator); /* accepts NULL */
