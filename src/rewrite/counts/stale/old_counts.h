/* A profile's counts, put on the block signatures of the build that it was recorded on. */
#pragma once
#include "base/sort.h"
#include "rewrite/counts/counts.h"

/* How often control entered each address from outside its function. */
struct entry_counts {
    struct table index;
    u64_vector counts;
};

void count_entries(struct entry_counts *entries, const struct edge_profile *profile);
uint64_t entries_at(const struct entry_counts *entries, uint64_t address);
void entry_counts_free(struct entry_counts *entries);

/* Holds one function at a time. A zeroed one is empty. */
struct old_counts {
    const struct edge_profile *profile;
    const struct function_details *details;
    VECTOR(struct block_counts) blocks; /* in a sampled profile, `count` is the samples */
    VECTOR(struct sort_entry) by_address;
};

/* `entries` is NULL for a sampled profile. */
void count_old_blocks(struct old_counts *counts, const struct edge_profile *profile,
                      const struct entry_counts *entries, const struct function_details *details);
void old_counts_free(struct old_counts *counts);

/* The block that starts at `address`, or NO_INDEX. */
uint32_t old_block_at(const struct old_counts *counts, uint64_t address);

struct edge_range edges_of_old_block(const struct old_counts *counts, uint32_t index);
struct edge_range samples_of_old_block(const struct old_counts *counts, uint32_t index);

/* Profile inference takes counts below 2^40. */
static inline uint64_t limited_count(uint64_t count)
{
    return MINIMUM(count, (UINT64_C(1) << 40) - 1);
}
