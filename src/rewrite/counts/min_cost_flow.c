/* Successive shortest paths with potentials. Each search stops at the first node that lacks flow,
 * which in a function's graph is seldom far, so the whole takes nearly linear time. */
#include "rewrite/counts/min_cost_flow.h"

#include "base/table.h"

struct queued_node {
    int64_t distance;
    uint32_t node;
};

void network_reset(struct network *network, size_t node_count)
{
    VECTOR_RESET(&network->nodes, node_count);
    for (size_t i = 0; i < node_count; i++)
        network->nodes.items[i].first_arc = NO_INDEX;
    network->arcs.count = 0;
    network->search = 0;
}

static void add_half(struct network *network, uint32_t from, uint32_t to, int64_t room,
                     int64_t cost)
{
    uint32_t *first = &network->nodes.items[from].first_arc;
    VECTOR_PUSH(&network->arcs, (struct network_arc){room, cost, to, *first});
    *first = (uint32_t)network->arcs.count - 1;
}

uint32_t network_add_arc(struct network *network, uint32_t from, uint32_t to, int64_t capacity,
                         int64_t cost)
{
    add_half(network, from, to, capacity, cost);
    add_half(network, to, from, 0, -cost);
    return (uint32_t)network->arcs.count - 2;
}

static void enqueue(struct network *network, struct queued_node entry)
{
    VECTOR_PUSH(&network->queue, entry);
    struct queued_node *heap = network->queue.items;
    size_t at = network->queue.count - 1;
    for (; at > 0 && heap[(at - 1) / 2].distance > entry.distance; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static struct queued_node dequeue(struct network *network)
{
    struct queued_node *heap = network->queue.items, nearest = heap[0];
    size_t count = --network->queue.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].distance < heap[child].distance;
        if (heap[child].distance >= heap[count].distance)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return nearest;
}

static void reach(struct network *network, uint32_t index, int64_t distance, uint32_t arc)
{
    struct network_node *node = &network->nodes.items[index];
    if (node->search == network->search && node->distance <= distance)
        return;
    node->search = network->search;
    node->distance = distance;
    node->reached_by = arc;
    enqueue(network, (struct queued_node){distance, index});
}

/* The nearest node that lacks flow, or NO_INDEX. Adds the arcs it looked at to `work`. */
static uint32_t find_sink(struct network *network, uint32_t source, uint64_t *work)
{
    struct network_node *nodes = network->nodes.items;
    network->search++;
    network->queue.count = network->settled.count = 0;
    reach(network, source, 0, NO_INDEX);
    while (network->queue.count > 0) {
        struct queued_node nearest = dequeue(network);
        const struct network_node *node = &nodes[nearest.node];
        if (nearest.distance > node->distance)
            continue;
        if (node->excess < 0)
            return nearest.node;
        VECTOR_PUSH(&network->settled, nearest.node);
        for (uint32_t i = node->first_arc; i != NO_INDEX; i = network->arcs.items[i].next) {
            const struct network_arc *arc = &network->arcs.items[i];
            if (arc->room > 0)
                reach(network, arc->to,
                      node->distance + arc->cost + node->potential - nodes[arc->to].potential, i);
            ++*work;
        }
    }
    return NO_INDEX;
}

static void send(struct network *network, uint32_t source, uint32_t sink)
{
    struct network_node *nodes = network->nodes.items;
    struct network_arc *arcs = network->arcs.items;
    int64_t amount = MINIMUM(nodes[source].excess, -nodes[sink].excess);
    for (uint32_t at = sink; at != source; at = arcs[nodes[at].reached_by ^ 1].to)
        amount = MINIMUM(amount, arcs[nodes[at].reached_by].room);
    for (uint32_t at = sink; at != source; at = arcs[nodes[at].reached_by ^ 1].to) {
        arcs[nodes[at].reached_by].room -= amount;
        arcs[nodes[at].reached_by ^ 1].room += amount;
    }
    nodes[source].excess -= amount;
    nodes[sink].excess += amount;

    /* Keeps every open arc's cost, less the potentials' difference, from falling below 0. */
    for (size_t i = 0; i < network->settled.count; i++) {
        struct network_node *node = &nodes[network->settled.items[i]];
        node->potential += node->distance - nodes[sink].distance;
    }
}

bool network_solve(struct network *network, uint64_t budget)
{
    uint64_t work = 0;
    for (uint32_t source = 0; source < network->nodes.count; source++) {
        while (network->nodes.items[source].excess > 0) {
            uint32_t sink = find_sink(network, source, &work);
            if (sink == NO_INDEX || work > budget)
                return false;
            send(network, source, sink);
        }
    }
    return true;
}

void network_free(struct network *network)
{
    VECTOR_FREE(&network->nodes);
    VECTOR_FREE(&network->arcs);
    VECTOR_FREE(&network->queue);
    VECTOR_FREE(&network->settled);
}
