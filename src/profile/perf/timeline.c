#include "profile/perf/timeline.h"

#include "base/sort.h"

/* The first pass, before `members` exists, counts each node's ranges. The second fills each node's
 * list from its end. */
static void add_to_node(struct timeline *timeline, size_t node, uint32_t range)
{
    if (timeline->members.items)
        timeline->members.items[--timeline->node_starts.items[node]] = range;
    else
        timeline->node_starts.items[node]++;
}

static void add_to_nodes(struct timeline *timeline)
{
    const u64_vector *bounds = &timeline->bounds;
    for (uint32_t i = (uint32_t)timeline->ranges.count; i-- > 0;) {
        const struct timed_range *range = &timeline->ranges.items[i];
        size_t low = bounds->count + COUNT_BELOW(bounds->items, bounds->count, range->start);
        size_t high = bounds->count + COUNT_BELOW(bounds->items, bounds->count, range->end);
        for (; low < high; low /= 2, high /= 2) {
            if (low % 2)
                add_to_node(timeline, low++, i);
            if (high % 2)
                add_to_node(timeline, --high, i);
        }
    }
}

void timeline_finish(struct timeline *timeline)
{
    if (timeline->ranges.count == 0)
        return;
    VECTOR_SORT_BY_KEY(&timeline->ranges);
    for (size_t i = 0; i < timeline->ranges.count; i++) {
        VECTOR_PUSH(&timeline->bounds, timeline->ranges.items[i].start);
        VECTOR_PUSH(&timeline->bounds, timeline->ranges.items[i].end);
    }
    sort_unique(&timeline->bounds);
    VECTOR_RESET(&timeline->node_starts, 2 * timeline->bounds.count + 1);
    add_to_nodes(timeline);
    for (size_t node = 1; node < timeline->node_starts.count; node++)
        timeline->node_starts.items[node] += timeline->node_starts.items[node - 1];
    VECTOR_RESET(&timeline->members, VECTOR_LAST(&timeline->node_starts));
    add_to_nodes(timeline);
}

/* One more than the index of the node's latest range that is not after `time`; 0 for none. */
static uint32_t latest_in_node(const struct timeline *timeline, size_t node, uint64_t time)
{
    size_t first = timeline->node_starts.items[node];
    size_t low = first, high = timeline->node_starts.items[node + 1];
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->ranges.items[timeline->members.items[middle]].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first ? timeline->members.items[low - 1] + 1 : 0;
}

const struct timed_range *timeline_find(const struct timeline *timeline, uint64_t address,
                                        uint64_t time)
{
    size_t passed = COUNT_BELOW(timeline->bounds.items, timeline->bounds.count, address + 1);
    uint32_t latest = 0;
    for (size_t node = passed ? timeline->bounds.count + passed - 1 : 0; node > 0; node /= 2) {
        uint32_t found = latest_in_node(timeline, node, time);
        latest = MAXIMUM(latest, found);
    }
    return latest ? &timeline->ranges.items[latest - 1] : NULL;
}

void timeline_free(struct timeline *timeline)
{
    VECTOR_FREE(&timeline->ranges);
    VECTOR_FREE(&timeline->bounds);
    VECTOR_FREE(&timeline->node_starts);
    VECTOR_FREE(&timeline->members);
}
