/* Function ordering: orders the output fragments by tier, and within a tier by the call graph. */
#include "base/random.h"
#include "base/sort.h"
#include "layout/layout.h"
#include "rewrite/passes/passes.h"
#include "rewrite/plan/calls.h"
#include "rewrite/plan/placed.h"

/* A node is a function's first output fragment, which holds its entry. */
struct call_graph {
    const struct plan *plan;
    uint32_t *node_of; /* for each function with a copy */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
};

static void add_call(struct call_graph *g, const struct planned_function *caller, uint32_t block,
                     const struct function *target, uint64_t count)
{
    const struct plan *plan = g->plan;
    const struct planned_function *callee = copy_of(plan, target);
    if (count == 0 || !callee || callee == caller)
        return;
    uint32_t offset = caller->blocks[block].fragment == 0
                          ? placed_function(plan->sizes, caller)->offsets[block]
                          : placed_fragment(plan->sizes, caller->fragments)->size;
    VECTOR_PUSH(&g->edges,
                (struct layout_edge){g->node_of[planned_index(plan, caller)],
                                     g->node_of[planned_index(plan, callee)], offset, count});
}

static void add_calls(struct call_graph *g, const struct output_fragment *fragment)
{
    const struct binary *binary = g->plan->binary;
    const struct planned_function *caller = fragment->function;
    for (uint32_t i = 0; i < fragment->block_count; i++) {
        uint32_t index = fragment->blocks[i];
        const struct block *block = origin_of(caller, index);
        const struct block_counts *counts = &caller->counts[index];
        const struct planned_call *call = planned_call_of(caller, index);
        const struct inline_body *body = call ? call->targets[0].body : NULL;
        add_call(g, caller, index,
                 call && call->got_entry ? call->targets[0].function->cfg->function
                                         : function_of_fragment(binary, block->target_fragment),
                 block->exit == EXIT_BRANCH ? counts->taken
                 : body                     ? (uint64_t)((double)counts->count * body->calls)
                                            : counts->count);
        if (counts->count == 0 ||
            (block->exit != EXIT_INDIRECT_CALL && block->exit != EXIT_INDIRECT_JUMP))
            continue;
        struct edge_range range = edges_of_block(g->plan->profile, block);
        for (const struct edge *edge = range.first; edge < range.end; edge++)
            add_call(g, caller, index, function_at(binary, edge->to), (uint64_t)edge->count);
    }
}

static void order_nodes(const struct rewrite_settings *settings, const struct call_graph *g,
                        uint32_t *order)
{
    static void (*const algorithms[])(const struct layout_graph *, uint32_t *) = {
        [FUNCTIONS_CDSORT] = order_functions_cdsort,
        [FUNCTIONS_HFSORT_PLUS] = order_functions_hfsort_plus,
        [FUNCTIONS_HFSORT] = order_functions_hfsort,
        [FUNCTIONS_UNCHANGED] = NULL,
    };
    for (uint32_t i = 0; i < g->nodes.count; i++)
        order[i] = i;
    if (algorithms[settings->function_order])
        algorithms[settings->function_order](&(struct layout_graph){g->nodes.items, g->edges.items,
                                                                    (uint32_t)g->nodes.count,
                                                                    (uint32_t)g->edges.count},
                                             order);
}

/* For each function with a copy, its position in the order. The caller frees the array. */
static uint32_t *rank_functions(const struct plan *plan)
{
    struct call_graph g = {plan, ALLOCATE(uint32_t, plan->binary->functions.count), {0}, {0}};
    for (uint32_t i = 0; i < plan->copied.count; i++) {
        const struct planned_function *function = &plan->functions[plan->copied.items[i]];
        g.node_of[plan->copied.items[i]] = i;
        VECTOR_PUSH(&g.nodes,
                    (struct layout_node){placed_fragment(plan->sizes, function->fragments)->size,
                                         function->instructions});
    }
    for (size_t i = 0; i < plan->fragments.count; i++)
        if (plan->fragments.items[i]->tier != TIER_COLD)
            add_calls(&g, plan->fragments.items[i]);
    uint32_t *order = ALLOCATE(uint32_t, g.nodes.count), *ranks = g.node_of;
    order_nodes(plan->settings, &g, order);
    for (uint32_t i = 0; i < plan->copied.count; i++)
        ranks[plan->copied.items[order[i]]] = i;
    free(order);
    VECTOR_FREE(&g.nodes);
    VECTOR_FREE(&g.edges);
    return ranks;
}

void reorder_functions(struct plan *plan)
{
    struct ranked_fragment {
        uint64_t key;
        struct output_fragment *fragment;
    } *ranked = ALLOCATE(struct ranked_fragment, plan->fragments.count);
    uint32_t *ranks = rank_functions(plan);
    uint64_t state = plan->settings->shuffle_seed;
    for (size_t i = 0; i < plan->fragments.count; i++) {
        struct output_fragment *fragment = plan->fragments.items[i];
        uint64_t rank = plan->settings->shuffle_seed
                            ? (uint32_t)random_next(&state)
                            : ranks[planned_index(plan, fragment->function)];
        ranked[i] = (struct ranked_fragment){(uint64_t)fragment->tier << 32 | rank, fragment};
    }
    sort_by_key(ranked, plan->fragments.count, sizeof *ranked);
    for (size_t i = 0; i < plan->fragments.count; i++)
        plan->fragments.items[i] = ranked[i].fragment;
    free(ranks);
    free(ranked);
}
