/* Block ordering: orders the blocks that ran with ext-TSP. */
#include "layout/layout.h"
#include "rewrite/passes/passes.h"
#include "rewrite/plan/cases.h"

/* One worker's state. Blocks that always run one after the other form one node. */
struct orderer {
    struct plan *plan;
    struct planned_function *function;
    u32_vector node_of, follower; /* for each block */
    u32_vector heads, order;      /* for each node */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
    u32_vector blocks;
};

/* The block that all of this one's runs go on to, and that nothing else leads to. */
static uint32_t sole_successor(const struct orderer *o, uint32_t index)
{
    const struct block *block = origin_of(o->function, index);
    const struct block_counts *counts = &o->function->counts[index];
    if (block->exit >= EXIT_TABLE || (block->exit == EXIT_BRANCH && counts->taken && counts->next))
        return NO_BLOCK;
    bool is_taken = block_jumps(block) && counts->taken;
    uint32_t successor =
        is_taken ? o->function->blocks[index].taken : o->function->blocks[index].next;
    if (!has_run(o->function, successor) || successor <= index ||
        o->node_of.items[successor] != NO_INDEX)
        return NO_BLOCK;
    return o->function->counts[successor].count == (is_taken ? counts->taken : counts->next)
               ? successor
               : NO_BLOCK;
}

static void add_nodes(struct orderer *o)
{
    VECTOR_RESET(&o->node_of, o->function->block_count);
    VECTOR_RESET(&o->follower, o->function->block_count);
    memset(o->node_of.items, 0xff, o->node_of.count * sizeof *o->node_of.items);
    o->nodes.count = o->heads.count = 0;
    for (uint32_t head = 0; head < o->function->block_count; head++) {
        if (!has_run(o->function, head) || o->node_of.items[head] != NO_INDEX)
            continue;
        struct layout_node node = {0, o->function->counts[head].count};
        for (uint32_t i = head; i != NO_BLOCK; i = o->follower.items[i]) {
            const struct block *block = origin_of(o->function, i);
            o->node_of.items[i] = (uint32_t)o->nodes.count;
            o->follower.items[i] = sole_successor(o, i);
            node.size += block->size - (block->exit == EXIT_JUMP ? block->last_size : 0U);
        }
        VECTOR_PUSH(&o->nodes, node);
        VECTOR_PUSH(&o->heads, head);
    }
}

static void add_edge(struct orderer *o, uint32_t from, uint32_t to, uint64_t count)
{
    if (count > 0 && has_run(o->function, to) && o->heads.items[o->node_of.items[to]] == to)
        VECTOR_PUSH(&o->edges,
                    (struct layout_edge){o->node_of.items[from], o->node_of.items[to], 0, count});
}

/* Falling into the dominant case costs the cases behind it a taken branch. */
static void add_dominant_case(struct orderer *o, uint32_t block)
{
    const struct planned_switch *planned = planned_switch_of(o->function, block);
    if (!planned || planned->dominant == planned->count)
        return;
    const struct promoted_case *dominant = &planned->cases[planned->dominant];
    uint64_t behind = o->function->counts[block].count;
    for (const struct promoted_case *tested = planned->cases; tested <= dominant; tested++)
        behind -= MINIMUM(behind, tested->count);
    add_edge(o, block, dominant->block, dominant->count - MINIMUM(dominant->count, behind));
}

static void add_edges(struct orderer *o)
{
    /* Falling through would save an indirect jump nothing, so its edges only keep targets near. */
    enum { INDIRECT_DISCOUNT = 16 };
    o->edges.count = 0;
    for (uint32_t i = 0; i < o->function->block_count; i++) {
        const struct block *block = origin_of(o->function, i);
        if (!has_run(o->function, i) || o->follower.items[i] != NO_BLOCK)
            continue;
        add_edge(o, i, o->function->blocks[i].next, o->function->counts[i].next);
        add_edge(o, i, o->function->blocks[i].taken, o->function->counts[i].taken);
        if (block->exit != EXIT_TABLE && block->exit != EXIT_INDIRECT_JUMP)
            continue;
        add_dominant_case(o, i);
        struct edge_range range = edges_of_block(o->plan->profile, block);
        for (const struct edge *edge = range.first; edge < range.end; edge++)
            add_edge(o, i, block_at(o->function->cfg, edge->to),
                     (uint64_t)edge->count / INDIRECT_DISCOUNT);
    }
}

static void order_function(void *context, size_t index, unsigned worker)
{
    struct orderer *o = (struct orderer *)context + worker;
    o->function = &o->plan->functions[o->plan->copied.items[index]];
    add_nodes(o);
    add_edges(o);
    VECTOR_RESET(&o->order, o->nodes.count);
    order_blocks_ext_tsp(&(struct layout_graph){o->nodes.items, o->edges.items,
                                                (uint32_t)o->nodes.count, (uint32_t)o->edges.count},
                         o->order.items);
    o->blocks.count = 0;
    for (size_t i = 0; i < o->order.count; i++)
        for (uint32_t block = o->heads.items[o->order.items[i]]; block != NO_BLOCK;
             block = o->follower.items[block])
            VECTOR_PUSH(&o->blocks, block);
    o->function->hot_order = ARENA_COPY_VECTOR(&o->plan->arenas[worker], &o->blocks);
    o->function->hot_count = (uint32_t)o->blocks.count;
}

void reorder_blocks(struct plan *plan)
{
    if (plan->settings->block_order == BLOCKS_UNCHANGED || plan->settings->shuffle_seed)
        return;
    struct orderer workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct orderer){.plan = plan};
    parallel_for(plan->copied.count, 8, order_function, workers);
    for (struct orderer *o = workers; o < workers + WORKER_LIMIT; o++) {
        VECTOR_FREE(&o->node_of);
        VECTOR_FREE(&o->follower);
        VECTOR_FREE(&o->heads);
        VECTOR_FREE(&o->order);
        VECTOR_FREE(&o->nodes);
        VECTOR_FREE(&o->edges);
        VECTOR_FREE(&o->blocks);
    }
}
