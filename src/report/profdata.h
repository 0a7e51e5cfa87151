/* The reports of `hone profdata`, which scripts parse: letter for letter those of llvm-profdata. */
#pragma once
#include "base/buffer.h"
#include "profile/llvm/profile.h"

/* The wording that came with a release. */
enum { PROFDATA_NEWEST_RELEASE = 22, PROFDATA_WITH_LOOP_ENTRIES = 20, PROFDATA_WITH_TOTALS = 21 };

/* The flags of `show`, by their names. */
struct profdata_show {
    unsigned release; /* whose wording to use */
    bool all_functions, counts, text, covered, showcs;
    bool value_sites[LLVM_VALUE_KINDS];
    bool detailed_summary, list_below_cutoff, binary_ids, profile_version, traces;
    const char *function;
    uint64_t topn, value_cutoff;
    u64_vector cutoffs; /* sorted */
};

void profdata_show(const struct llvm_profile *profile, const struct profdata_show *show,
                   struct buffer *out);

struct profdata_overlap {
    unsigned release;
    const char *base_path, *test_path;
    bool cs;
    const char *function;
    uint64_t value_cutoff;
};

/* Both are as they were read. `base` is summed in place. */
void profdata_overlap(struct llvm_profile *base, const struct llvm_profile *test,
                      const struct profdata_overlap *overlap, struct buffer *out);

/* `show --memory`, of an indexed file and of a capture with its profile. */
void profdata_show_indexed_memory(const struct heap_profile *profile, struct buffer *out);
void profdata_show_raw_memory(const struct heap_capture *capture,
                              const struct heap_profile *profile, unsigned release,
                              struct buffer *out);
