/* `hone show` and `hone diff` of LLVM's counters. The profiles are finished sums. The result goes
 * into `json` if that is set, and else into `text`. If a profile has both passes of
 * context-sensitive PGO, the second is reported apart, in JSON as "context_sensitive". */
#pragma once
#include "profile/llvm/profile.h"
#include "report/json.h"

void report_llvm_counts(const struct llvm_profile *profile, size_t top, struct buffer *text,
                        struct json *json);
void report_llvm_difference(const struct llvm_profile *a, const struct llvm_profile *b, size_t top,
                            struct buffer *text, struct json *json);
