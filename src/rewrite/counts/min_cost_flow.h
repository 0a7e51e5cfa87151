/* Moves the excess of some nodes to those that lack it, at the least cost. A zeroed network is
 * empty, and one may be used again after network_reset. */
#pragma once
#include "base/vector.h"

#include <stdbool.h>

#define UNLIMITED (INT64_MAX / 4)

/* Arcs come in pairs: the one at index ^ 1 goes the other way, and its room is this one's flow. */
struct network_arc {
    int64_t room, cost;
    uint32_t to, next; /* the next arc from the same node */
};

struct network_node {
    int64_t excess; /* the caller sets it; the sum over all nodes is 0 */
    int64_t potential, distance;
    uint32_t first_arc, reached_by;
    uint32_t search; /* the last one that reached it */
};

struct network {
    VECTOR(struct network_node) nodes;
    VECTOR(struct network_arc) arcs;
    VECTOR(struct queued_node) queue;
    u32_vector settled;
    uint32_t search;
};

void network_reset(struct network *network, size_t node_count);

/* `cost` is for each unit, and not below 0. Returns the arc's index. */
uint32_t network_add_arc(struct network *network, uint32_t from, uint32_t to, int64_t capacity,
                         int64_t cost);

/* False if some excess has nowhere to go, or after looking at more than `budget` arcs. */
bool network_solve(struct network *network, uint64_t budget);

static inline int64_t network_flow(const struct network *network, uint32_t arc)
{
    return network->arcs.items[arc ^ 1].room;
}

void network_free(struct network *network);
