#include "base/random.h"
#include "layout/layout.h"
#include "rewrite/arrange.h"
#include "rewrite/flow.h"

/* One worker's scratch memory. Blocks that always run one after the other form one node. */
struct arranger {
    const struct rewrite *rw;
    struct function *function;
    const struct graph *graph;
    u32_vector node_of, follower; /* for each block */
    u32_vector heads, order;      /* for each node */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
    u32_vector tiers[TIER_COUNT]; /* blocks, in order */
};

struct arrangement {
    struct rewrite *rw;
    const u32_vector *functions;
    struct arranger arrangers[WORKER_LIMIT];
};

static bool has_run(const struct arranger *a, uint32_t block)
{
    return block != NO_BLOCK && (a->function->flow[block].count > 0 || block == 0);
}

/* The block that all of this one's runs go on to, and that nothing else leads to. */
static uint32_t sole_successor(const struct arranger *a, uint32_t index)
{
    const struct block *block = &a->graph->blocks[index];
    const struct flow *flow = &a->function->flow[index];
    if (block->exit >= EXIT_TABLE || (block->exit == EXIT_BRANCH && flow->taken && flow->next))
        return NO_BLOCK;
    bool is_taken = block_jumps(block) && flow->taken;
    uint32_t successor = is_taken ? block->taken : block->next;
    if (!has_run(a, successor) || successor <= index || a->node_of.items[successor] != NO_INDEX)
        return NO_BLOCK;
    return a->function->flow[successor].count == (is_taken ? flow->taken : flow->next) ? successor
                                                                                       : NO_BLOCK;
}

static void add_nodes(struct arranger *a)
{
    VECTOR_RESET(&a->node_of, a->graph->block_count);
    VECTOR_RESET(&a->follower, a->graph->block_count);
    memset(a->node_of.items, 0xff, a->node_of.count * sizeof *a->node_of.items);
    a->nodes.count = a->heads.count = 0;
    for (uint32_t head = 0; head < a->graph->block_count; head++) {
        if (!has_run(a, head) || a->node_of.items[head] != NO_INDEX)
            continue;
        struct layout_node node = {0, a->function->flow[head].count};
        for (uint32_t i = head; i != NO_BLOCK; i = a->follower.items[i]) {
            const struct block *block = &a->graph->blocks[i];
            a->node_of.items[i] = (uint32_t)a->nodes.count;
            a->follower.items[i] = sole_successor(a, i);
            node.size += block->size - (block->exit == EXIT_JUMP ? block->last_size : 0U);
        }
        VECTOR_PUSH(&a->nodes, node);
        VECTOR_PUSH(&a->heads, head);
    }
}

static void add_edge(struct arranger *a, uint32_t from, uint32_t to, uint64_t count)
{
    if (count > 0 && has_run(a, to) && a->heads.items[a->node_of.items[to]] == to)
        VECTOR_PUSH(&a->edges,
                    (struct layout_edge){a->node_of.items[from], a->node_of.items[to], 0, count});
}

static void add_edges(struct arranger *a)
{
    /* Falling through would save an indirect jump nothing, so its edges only keep targets near. */
    enum { INDIRECT_DISCOUNT = 16 };
    a->edges.count = 0;
    for (uint32_t i = 0; i < a->graph->block_count; i++) {
        const struct block *block = &a->graph->blocks[i];
        if (!has_run(a, i) || a->follower.items[i] != NO_BLOCK)
            continue;
        add_edge(a, i, block->next, a->function->flow[i].next);
        if (block_jumps(block))
            add_edge(a, i, block->taken, a->function->flow[i].taken);
        if (block->exit != EXIT_TABLE && block->exit != EXIT_INDIRECT_JUMP)
            continue;
        struct edge_range range = edges_of_block(&a->rw->program, block);
        for (const struct edge *edge = range.first; edge < range.end; edge++)
            add_edge(a, i, block_at(a->graph, edge->to), (uint64_t)edge->count / INDIRECT_DISCOUNT);
    }
}

static bool is_wanted(const struct arranger *a, uint32_t block)
{
    return a->function->flow[block].extent <= a->function->extent;
}

static void order_by_profile(struct arranger *a)
{
    add_nodes(a);
    add_edges(a);
    VECTOR_RESET(&a->order, a->nodes.count);
    order_blocks_ext_tsp(&(struct layout_graph){a->nodes.items, a->edges.items,
                                                (uint32_t)a->nodes.count, (uint32_t)a->edges.count},
                         a->order.items);
    for (size_t i = 0; i < a->order.count; i++)
        for (uint32_t block = a->heads.items[a->order.items[i]]; block != NO_BLOCK;
             block = a->follower.items[block])
            VECTOR_PUSH(&a->tiers[TIER_HOT], block);
}

static void order_blocks(struct arranger *a)
{
    const struct rewrite_settings *settings = a->rw->settings;
    bool keeps_order = settings->block_order == BLOCKS_UNCHANGED;
    if (!keeps_order)
        order_by_profile(a);
    for (uint32_t i = 0; i < a->graph->block_count; i++)
        if (has_run(a, i) ? keeps_order : is_wanted(a, i))
            VECTOR_PUSH(&a->tiers[has_run(a, i) || settings->keeps_cold_blocks_inline ? TIER_HOT
                                                                                      : TIER_COLD],
                        i);
}

static void shuffle_blocks(struct arranger *a)
{
    uint64_t state = a->rw->settings->shuffle_seed ^ mix_bits(a->graph->blocks[0].address);
    VECTOR_PUSH(&a->tiers[TIER_HOT], 0);
    for (uint32_t i = 1; i < a->graph->block_count; i++) {
        if (a->function->flow[i].extent != EXTENT_EXECUTED && random_below(&state, 4) == 0)
            continue;
        u32_vector *tier = &a->tiers[random_below(&state, TIER_COUNT)];
        uint32_t fixed = tier == &a->tiers[TIER_HOT];
        VECTOR_PUSH(tier, i);
        uint32_t *other = &tier->items[fixed + random_below(&state, (uint32_t)tier->count - fixed)];
        VECTOR_LAST(tier) = *other;
        *other = i;
    }
}

/* A piece has one unwind record, so it has one CIE and one exception table. */
static bool may_mix_parts(const struct program *program, const struct function *function)
{
    if (part_count(function) == 1)
        return true;
    const struct fde *a = fragment_fde(program, function_part(program, function, 0));
    const struct fde *b = fragment_fde(program, function_part(program, function, 1));
    return a->cie == b->cie && !a->lsda && !b->lsda;
}

static void add_pieces(struct arranger *a, struct arena *arena)
{
    bool mixes = may_mix_parts(&a->rw->program, a->function);
    size_t total = 0, used = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        total += a->tiers[tier].count;
    struct placement *placements = ARENA_ARRAY(arena, struct placement, total);
    a->function->copy = copy_create(arena, a->graph, mixes ? TIER_COUNT : PIECE_LIMIT);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        for (unsigned part = 0; part < (mixes ? 1U : 2U); part++) {
            size_t first = used;
            for (size_t i = 0; i < a->tiers[tier].count; i++) {
                uint32_t block = a->tiers[tier].items[i];
                const struct flow *flow = &a->function->flow[block];
                if (mixes || block_part(&a->graph->blocks[block]) == part)
                    placements[used++] =
                        (struct placement){block, flow->next > flow->taken ? PLACE_PREFER_NEXT : 0};
            }
            if (used > first)
                copy_add_piece(a->function, placements + first, (uint32_t)(used - first), part,
                               tier);
        }
    }
}

static void arrange_function(void *context, size_t index, unsigned worker)
{
    struct arrangement *all = context;
    struct arranger *a = &all->arrangers[worker];
    a->rw = all->rw;
    a->function = &all->rw->program.functions.items[all->functions->items[index]];
    a->graph = a->function->graph;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        a->tiers[tier].count = 0;
    if (a->rw->settings->shuffle_seed)
        shuffle_blocks(a);
    else
        order_blocks(a);
    add_pieces(a, &all->rw->program.arenas[worker]);
}

void arrange_blocks(struct rewrite *rw, const u32_vector *functions)
{
    struct arrangement *all = ALLOCATE(struct arrangement, 1);
    all->rw = rw;
    all->functions = functions;
    parallel_for(functions->count, 8, arrange_function, all);
    for (struct arranger *a = all->arrangers; a < all->arrangers + WORKER_LIMIT; a++) {
        VECTOR_FREE(&a->node_of);
        VECTOR_FREE(&a->follower);
        VECTOR_FREE(&a->heads);
        VECTOR_FREE(&a->order);
        VECTOR_FREE(&a->nodes);
        VECTOR_FREE(&a->edges);
        for (enum tier tier = 0; tier < TIER_COUNT; tier++)
            VECTOR_FREE(&a->tiers[tier]);
    }
    free(all);
}
