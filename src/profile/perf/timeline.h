/* Address ranges that appear over time, such as mappings or a JIT's functions. A later range hides
 * the earlier ones that it overlaps. Look-ups may come in any order of time, so samples need no
 * sorting. A zeroed timeline is empty. */
#pragma once
#include "base/vector.h"

struct timed_range {
    uint64_t time, start, end;
    uint32_t owner, item; /* for the caller */
};

struct timeline {
    VECTOR(struct timed_range) ranges; /* at equal times, the one added later wins */
    /* A segment tree over the gaps between bounds. Each node lists its ranges in time order. */
    u64_vector bounds;
    u64_vector node_starts;
    u32_vector members;
};

/* Call it once, after adding to `ranges`. */
void timeline_finish(struct timeline *timeline);

/* NULL if nothing covers the address yet. */
const struct timed_range *timeline_find(const struct timeline *timeline, uint64_t address,
                                        uint64_t time);

void timeline_free(struct timeline *timeline);
