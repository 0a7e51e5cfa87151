/* Live bytes over time. A zeroed timeline is empty. */
#pragma once
#include "base/vector.h"

/* The owner has `size` more live bytes at the points from `first` to `last`, both included. What an
 * owner is depends on who holds the timeline. */
struct size_span {
    uint64_t size;
    uint32_t owner;
    uint16_t first, last;
};

struct size_timeline {
    /* Each point's time, in milliseconds since the first process started. The points are evenly
     * spaced, but for one at the peak and one at the end, which may repeat a time. */
    u64_vector times;
    size_t peak_point;
    VECTOR(struct size_span) spans;
};

static inline void size_timeline_free(struct size_timeline *timeline)
{
    VECTOR_FREE(&timeline->times);
    VECTOR_FREE(&timeline->spans);
}
