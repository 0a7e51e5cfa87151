/* What hone's runtime keeps in a raw profile's padding (runtime/llvm/slot_format.h): how many of
 * its processes did not finish, and the values that the last of them could not publish. */
#pragma once
#include "profile/llvm/raw.h"

/* `values` is at the profile's value data. Sets `raw->unfinished`. If values are unpublished, fills
 * `recovered` with value data that has them too. A profile of LLVM's runtime is left as it is. */
bool llvm_read_slot(struct llvm_raw *raw, struct cursor values, struct buffer *recovered,
                    struct error *err);

/* Corrects the counters of a forked child that has not finished (runtime/llvm/inherited_format.h).
 */
bool llvm_withdraw_inherited(struct llvm_raw *raw, struct error *err);

/* Whether the profile only held the place of one that was being added. */
bool llvm_is_placeholder(const struct llvm_raw *raw);
