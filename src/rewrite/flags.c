/* Which condition flags are live where. The ABI makes them dead at calls and returns, but
 * hand-written code passes them all the same, so that is assumed only until a reader is seen. */
#include "rewrite/graph.h"

struct liveness {
    const struct program *program;
    const struct graph *graph;
    bool looks_outside;
    uint8_t at_labels;
};

static struct graph *target_graph(const struct program *program, const struct block *block)
{
    const struct function *function = function_of_fragment(program, block->target_fragment);
    return function ? function->graph : NULL;
}

static uint8_t live_at_return(const struct graph *graph)
{
    return graph->returns_flags ? ALL_FLAGS : 0;
}

/* At a callee, or at a jump's target in another function. */
static uint8_t live_at_target(const struct liveness *l, const struct block *block)
{
    if (block->target_fragment == NO_INDEX)
        return block->exit == EXIT_CALL ? 0 : ALL_FLAGS;
    const struct fragment *fragment = &l->program->fragments.items[block->target_fragment];
    if (fragment->reason == REASON_STUB)
        return 0;
    if (block_target(block) != fragment->address || fragment->is_cold_part)
        return ALL_FLAGS;
    return l->looks_outside ? atomic_load_explicit(&fragment->flags_at_entry, memory_order_relaxed)
                            : 0;
}

static uint8_t live_on_edge(const struct liveness *l, const struct block *block, bool is_taken)
{
    uint32_t successor = is_taken ? block->taken : block->next;
    if (successor != NO_BLOCK)
        return l->graph->blocks[successor].flags_live;
    if (is_taken)
        return live_at_target(l, block) | live_at_return(l->graph);
    /* A call at the very end does not return. */
    return block_calls(block) || block->exit == EXIT_TRAP ? 0 : ALL_FLAGS;
}

static uint8_t live_at_end(const struct liveness *l, const struct block *block,
                           const uint8_t *at_tables)
{
    switch (block->exit) {
    case EXIT_RETURN:
        return live_at_return(l->graph);
    case EXIT_TABLE:
        return at_tables[l->graph->dispatches[block->taken].table];
    case EXIT_INDIRECT_JUMP:
        return l->graph->is_opaque ? ALL_FLAGS : l->at_labels | live_at_return(l->graph);
    case EXIT_CALL:
        return live_at_target(l, block) | live_on_edge(l, block, false);
    default:
        return (block_jumps(block) ? live_on_edge(l, block, true) : 0) |
               (block_falls(block) ? live_on_edge(l, block, false) : 0);
    }
}

/* Flags live across many blocks only in contrived code, which gets the safe answer. */
static void solve(struct liveness *l, struct graph *graph)
{
    enum { PASS_LIMIT = 16 };
    uint8_t *at_tables = graph->table_count ? ALLOCATE(uint8_t, graph->table_count) : NULL;
    bool changed = true;
    for (unsigned pass = 0; changed; pass++) {
        changed = false;
        for (uint32_t t = 0; t < graph->table_count; t++)
            for (uint32_t i = 0; i < graph->tables[t].block_count; i++)
                at_tables[t] |= graph->blocks[graph->tables[t].blocks[i]].flags_live;
        for (uint32_t i = graph->block_count; i-- > 0;) {
            struct block *block = &graph->blocks[i];
            uint8_t after = pass < PASS_LIMIT ? live_at_end(l, block, at_tables) : ALL_FLAGS;
            uint8_t live =
                block->flags_live | block->flags_read | (after & (uint8_t)~block->flags_written);
            changed |= live != block->flags_live;
            block->flags_live = live;
            if ((block->traits & BLOCK_LABEL) && (live & ~l->at_labels)) {
                l->at_labels |= live;
                changed = true;
            }
        }
    }
    free(at_tables);
}

static uint64_t count_live_flags(const struct graph *graph)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < graph->block_count; i++)
        count += (uint64_t)__builtin_popcount(graph->blocks[i].flags_live);
    return count;
}

/* Returns whether those at its entry changed. */
static bool solve_function(struct liveness *l, const struct function *function, struct graph *graph)
{
    solve(l, graph);
    uint8_t live = graph->blocks[0].flags_live;
    return atomic_exchange(&function_part(l->program, function, 0)->flags_at_entry, live) != live;
}

void find_live_flags(const struct program *program, const struct function *function,
                     struct graph *graph)
{
    solve_function(&(struct liveness){program, graph, false, 0}, function, graph);
}

bool share_live_flags(const struct program *program, const struct function *function)
{
    struct graph *graph = function->graph;
    struct liveness l = {program, graph, true, 0};
    bool is_affected = graph->returns_flags, changed = false;
    for (const struct block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++) {
        if (block->target_fragment == NO_INDEX)
            continue;
        is_affected |= program->fragments.items[block->target_fragment].flags_at_entry != 0;
        if (block->exit == EXIT_CALL ? live_on_edge(&l, block, false) : live_at_return(graph)) {
            struct graph *callee = target_graph(program, block);
            changed |= callee && !atomic_exchange(&callee->returns_flags, true);
        }
    }
    if (!is_affected)
        return changed;
    uint64_t before = count_live_flags(graph);
    return solve_function(&l, function, graph) || changed || count_live_flags(graph) != before;
}

uint8_t flags_live_after(const struct program *program, const struct graph *graph,
                         const struct block *block, bool is_taken)
{
    return live_on_edge(&(struct liveness){program, graph, true, 0}, block, is_taken);
}
