#include "base/random.h"
#include "base/sort.h"
#include "layout/layout.h"
#include "rewrite/arrange.h"
#include "rewrite/flow.h"
#include "rewrite/shortcuts.h"

/* A node is a function's first piece, which holds its entry. */
struct call_graph {
    const struct program *program;
    uint32_t *node_of; /* for each function with a copy */
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
};

static uint32_t function_index(const struct program *program, const struct function *function)
{
    return (uint32_t)(function - program->functions.items);
}

static void add_call(struct call_graph *g, const struct function *caller, uint32_t block,
                     struct function *callee, uint64_t count)
{
    callee = representative(g->program, callee);
    if (count == 0 || !callee || !callee->copy || callee == caller)
        return;
    uint32_t offset = caller->copy->piece_of[block] == 0 ? caller->copy->offsets[block]
                                                         : caller->copy->pieces->size;
    VECTOR_PUSH(&g->edges, (struct layout_edge){g->node_of[function_index(g->program, caller)],
                                                g->node_of[function_index(g->program, callee)],
                                                offset, count});
}

static void add_calls(struct call_graph *g, const struct piece *piece)
{
    const struct function *caller = piece->function;
    for (uint32_t place = 0; place < piece->placement_count; place++) {
        uint32_t index = piece->placements[place].block;
        const struct block *block = &caller->graph->blocks[index];
        const struct flow *flow = &caller->flow[index];
        const struct inline_body *body = flow->shortcut ? flow->shortcut->targets[0].body : NULL;
        add_call(g, caller, index,
                 flow->shortcut && flow->shortcut->slot
                     ? flow->shortcut->targets[0].function
                     : function_of_fragment(g->program, block->target_fragment),
                 block->exit == EXIT_BRANCH ? flow->taken
                 : body                     ? (uint64_t)((double)flow->count * body->calls)
                                            : flow->count);
        if (flow->count == 0 ||
            (block->exit != EXIT_INDIRECT_CALL && block->exit != EXIT_INDIRECT_JUMP))
            continue;
        struct edge_range range = edges_of_block(g->program, block);
        for (const struct edge *edge = range.first; edge < range.end; edge++)
            add_call(g, caller, index, function_at(g->program, edge->to), (uint64_t)edge->count);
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

/* For each function with a copy, its place in the order. */
static uint32_t *rank_functions(const struct rewrite *rw)
{
    struct call_graph g = {&rw->program, ALLOCATE(uint32_t, rw->program.functions.count), {0}, {0}};
    u32_vector functions = {0};
    for (size_t i = 0; i < rw->pieces.count; i++) {
        const struct piece *piece = rw->pieces.items[i];
        if (piece != piece->function->copy->pieces)
            continue;
        g.node_of[function_index(g.program, piece->function)] = (uint32_t)g.nodes.count;
        VECTOR_PUSH(&g.nodes, (struct layout_node){piece->size, piece->function->instructions});
        VECTOR_PUSH(&functions, function_index(g.program, piece->function));
    }
    for (size_t i = 0; i < rw->pieces.count; i++)
        if (rw->pieces.items[i]->tier != TIER_COLD)
            add_calls(&g, rw->pieces.items[i]);
    uint32_t *order = ALLOCATE(uint32_t, g.nodes.count), *ranks = g.node_of;
    order_nodes(rw->settings, &g, order);
    for (uint32_t i = 0; i < functions.count; i++)
        ranks[functions.items[order[i]]] = i;
    free(order);
    VECTOR_FREE(&functions);
    VECTOR_FREE(&g.nodes);
    VECTOR_FREE(&g.edges);
    return ranks;
}

void arrange_pieces(struct rewrite *rw)
{
    struct ranked_piece {
        uint64_t key;
        struct piece *piece;
    } *ranked = ALLOCATE(struct ranked_piece, rw->pieces.count);
    uint32_t *ranks = rank_functions(rw);
    uint64_t state = rw->settings->shuffle_seed;
    for (size_t i = 0; i < rw->pieces.count; i++) {
        struct piece *piece = rw->pieces.items[i];
        uint64_t rank = rw->settings->shuffle_seed
                            ? (uint32_t)random_next(&state)
                            : ranks[function_index(&rw->program, piece->function)];
        ranked[i] = (struct ranked_piece){(uint64_t)piece->tier << 32 | rank, piece};
    }
    sort_by_key(ranked, rw->pieces.count, sizeof *ranked);
    for (size_t i = 0; i < rw->pieces.count; i++)
        rw->pieces.items[i] = ranked[i].piece;
    free(ranks);
    free(ranked);
}
