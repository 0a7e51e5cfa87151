/* The samples in a block are a Poisson draw whose mean is its count times its weight. The most
 * likely counts minimize the sum of weight * (count - estimate * log(count)), which is convex, so
 * straight segments make it a minimum-cost circulation. Each block is two nodes, and starts with
 * its estimate flowing from the first to the second. */
#include "rewrite/counts/profile_inference.h"

#include "base/table.h"

enum { SLOPE_UNIT = 16, WORK_PER_ARC = 2000, SIXTEENTHS = 16 };

/* How far each segment reaches, in sixteenths of the estimate, and its slope. */
static const struct segment {
    int64_t length, slope;
} RISES[] = {{4, 2}, {12, 6}, {32, 10}, {0, SLOPE_UNIT}},
  FALLS[] = {{3, 2}, {5, 9}, {4, 28}, {3, 100}, {0, 1000}};

static uint32_t node_before(const struct inference_problem *r, uint32_t block)
{
    return 2 * (block == OUTSIDE ? (uint32_t)r->blocks.count : block);
}

static uint32_t node_after(const struct inference_problem *r, uint32_t block)
{
    return node_before(r, block) + (block != OUTSIDE);
}

static void add_block(struct inference_problem *r, uint32_t index)
{
    const struct estimated_block *block = &r->blocks.items[index];
    struct network *network = &r->network;
    uint32_t before = node_before(r, index), after = node_after(r, index);
    int64_t estimate = (int64_t)block->estimate, left = estimate;
    network->nodes.items[before].excess = -estimate;
    network->nodes.items[after].excess = estimate;
    for (const struct segment *segment = RISES; segment < RISES + COUNT_OF(RISES); segment++) {
        int64_t room = segment->length ? estimate * segment->length / SIXTEENTHS : UNLIMITED;
        if (room > 0)
            network_add_arc(network, before, after, room, segment->slope * block->weight);
    }
    for (const struct segment *segment = FALLS; segment < FALLS + COUNT_OF(FALLS); segment++) {
        int64_t room = segment->length ? estimate * segment->length / SIXTEENTHS : left;
        if (room > 0)
            network_add_arc(network, after, before, room, segment->slope * block->weight);
        left -= room;
    }
}

/* Edge N is arc 2N. */
static void build_network(struct inference_problem *r)
{
    network_reset(&r->network, 2 * r->blocks.count + 1);
    for (size_t i = 0; i < r->edges.count; i++) {
        const struct estimated_edge *edge = &r->edges.items[i];
        network_add_arc(&r->network, node_after(r, edge->from), node_before(r, edge->to), UNLIMITED,
                        (int64_t)edge->cost * SLOPE_UNIT);
    }
    for (uint32_t i = 0; i < r->blocks.count; i++)
        add_block(r, i);
}

/* A search from outside, along edges or against them. It takes the edges that ran first, and then
 * as few others as it can. */
struct tree {
    uint32_t *edge_to; /* for each block; NO_INDEX if it was not reached */
    size_t free_count; /* how many at the start of `order` were reached by edges that ran */
    u32_vector order;
};

static void grow(const struct inference_problem *r, struct tree *tree, uint32_t block,
                 bool forwards, bool along_any)
{
    const struct network *network = &r->network;
    uint32_t node = forwards ? node_after(r, block) : node_before(r, block);
    for (uint32_t arc = network->nodes.items[node].first_arc; arc != NO_INDEX;
         arc = network->arcs.items[arc].next) {
        if (arc / 2 >= r->edges.count || arc % 2 == forwards)
            continue;
        const struct estimated_edge *edge = &r->edges.items[arc / 2];
        uint32_t other = forwards ? edge->to : edge->from;
        if (other != OUTSIDE && tree->edge_to[other] == NO_INDEX && (along_any || edge->count)) {
            tree->edge_to[other] = arc / 2;
            VECTOR_PUSH(&tree->order, other);
        }
    }
}

static struct tree search(const struct inference_problem *r, bool forwards)
{
    struct tree tree = {.edge_to = reallocate(NULL, r->blocks.count + 1, sizeof(uint32_t))};
    memset(tree.edge_to, 0xff, r->blocks.count * sizeof(uint32_t));
    for (int along_any = 0; along_any < 2; along_any++) {
        tree.free_count = tree.order.count;
        grow(r, &tree, OUTSIDE, forwards, along_any);
        for (size_t i = 0; i < tree.order.count; i++)
            grow(r, &tree, tree.order.items[i], forwards, along_any);
    }
    return tree;
}

/* Sends each block's `visits` along the tree's path to it. */
static void route(struct inference_problem *r, const struct tree *tree, uint64_t *visits,
                  bool forwards)
{
    for (size_t i = tree->order.count; i-- > 0;) {
        uint32_t block = tree->order.items[i];
        struct estimated_edge *edge = &r->edges.items[tree->edge_to[block]];
        uint32_t nearer = forwards ? edge->from : edge->to;
        edge->count += visits[block];
        if (nearer != OUTSIDE)
            visits[nearer] += visits[block];
    }
}

/* A hot loop balances without anything entering it. One run goes in and out of each such loop. */
static void connect_loops(struct inference_problem *r)
{
    struct tree in = search(r, true), out = search(r, false), covered = {0};
    size_t count = r->blocks.count;
    uint64_t *visits = ALLOCATE(uint64_t, 2 * count);
    covered.edge_to = ALLOCATE(uint32_t, count);
    memset(covered.edge_to, 0xff, count * sizeof(uint32_t));
    for (size_t i = in.free_count, grown = 0; i < in.order.count; i++) {
        uint32_t block = in.order.items[i];
        if (covered.edge_to[block] != NO_INDEX || out.edge_to[block] == NO_INDEX)
            continue;
        for (grow(r, &covered, block, true, false); grown < covered.order.count; grown++)
            grow(r, &covered, covered.order.items[grown], true, false);
        visits[block] = visits[count + block] = covered.edge_to[block] != NO_INDEX;
    }
    route(r, &in, visits, true);
    route(r, &out, visits + count, false);

    struct tree *trees[] = {&in, &out, &covered};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        free(trees[i]->edge_to);
        VECTOR_FREE(&trees[i]->order);
    }
    free(visits);
}

bool infer_counts(struct inference_problem *r)
{
    return infer_counts_within(r, WORK_PER_ARC);
}

bool infer_counts_within(struct inference_problem *r, uint64_t work_per_arc)
{
    build_network(r);
    if (!network_solve(&r->network, work_per_arc * r->network.arcs.count))
        return false;
    for (uint32_t i = 0; i < r->edges.count; i++)
        r->edges.items[i].count = (uint64_t)network_flow(&r->network, 2 * i);
    connect_loops(r);
    for (size_t i = 0; i < r->blocks.count; i++)
        r->blocks.items[i].count = 0;
    for (size_t i = 0; i < r->edges.count; i++)
        if (r->edges.items[i].to != OUTSIDE)
            r->blocks.items[r->edges.items[i].to].count += r->edges.items[i].count;
    return true;
}

void inference_problem_free(struct inference_problem *r)
{
    VECTOR_FREE(&r->blocks);
    VECTOR_FREE(&r->edges);
    network_free(&r->network);
}
