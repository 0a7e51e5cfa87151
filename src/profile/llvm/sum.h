/* The rules by which functions are summed. A function is known by its name and its hash, and the
 * first record with those sets its sizes. */
#pragma once
#include "profile/llvm/profile.h"

/* Why a record was not added, or not wholly. */
enum llvm_conflict {
    LLVM_NO_CONFLICT,
    LLVM_COUNTER_MISMATCH,
    LLVM_OVERFLOW,
    LLVM_BITMAP_MISMATCH,
    LLVM_SITE_MISMATCH,
    LLVM_CONFLICT_KINDS
};

/* Zeroed, apart from `imitated_release`. */
struct llvm_sum {
    /* 0 for hone's rules. Otherwise the sum is that of this release's llvm-profdata, which does not
     * weigh a value that is new to a site, and weighs a pseudo count into a real one. */
    unsigned imitated_release;
    struct llvm_profile profile;
    struct table index;
    size_t counter_total;
};

/* Which parts of a record match its function's, and so can be added. */
struct llvm_fit {
    uint32_t function;
    uint8_t kinds; /* a bit for each value kind */
    bool is_new, counters, bitmap;
};

/* Finds or makes the record's function. `record` needs no counters, bitmap or sites. */
struct llvm_fit llvm_sum_place(struct llvm_sum *sum, const struct llvm_function *record);
/* Starts loading what placing the record will need. */
void llvm_sum_expect(const struct llvm_sum *sum, const struct llvm_function *record);
enum llvm_conflict llvm_fit_conflict(struct llvm_fit fit);

/* These two return false if a count saturated. */
bool llvm_sum_counters(const struct llvm_sum *sum, struct llvm_function *function,
                       const uint64_t *counters, uint64_t weight);
/* May reorder `values`. */
bool llvm_sum_site(struct llvm_sum *sum, struct llvm_site *site, bool is_new,
                   struct llvm_value *values, uint32_t count, uint64_t weight);

/* All of the above for one record. */
enum llvm_conflict llvm_sum_add(struct llvm_sum *sum, const struct llvm_function *record,
                                uint64_t weight);

/* Puts functions in the order of name and hash, and values in that of falling count. */
void llvm_sum_finish(struct llvm_sum *sum);

/* Makes a finished sum of one profile's records. */
void llvm_sum_records(struct llvm_profile *profile);

/* Of a finished profile: drops each name whose functions never ran. */
void llvm_make_sparse(struct llvm_profile *profile);
