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
    uint8_t *at_tables = ALLOCATE(uint8_t, graph->table_count);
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

/* What a function's flags were last worked out from. Both only grow. */
struct assumptions {
    const uint32_t *targets; /* the fragments that it calls or jumps to */
    uint32_t target_count;
    uint32_t sum_at_targets; /* of their flags_at_entry */
    bool returns_flags;
};

struct sharing {
    const struct program *program;
    const u32_vector *functions;
    struct assumptions *assumed;
    bool is_first_round;
    atomic_bool changed;
    struct arena arenas[WORKER_LIMIT];
    u32_vector scratch[WORKER_LIMIT];
};

/* Tells each callee whose flags are read afterwards. Adds all targets to `targets`. */
static void tell_callees(struct sharing *s, const struct liveness *l, u32_vector *targets)
{
    const struct graph *graph = l->graph;
    targets->count = 0;
    for (const struct block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++) {
        if (block->target_fragment == NO_INDEX)
            continue;
        VECTOR_PUSH(targets, block->target_fragment);
        if (block->exit == EXIT_CALL ? live_on_edge(l, block, false) : live_at_return(graph)) {
            struct graph *callee = target_graph(s->program, block);
            if (callee && !atomic_exchange(&callee->returns_flags, true))
                s->changed = true;
        }
    }
}

static void update_function(void *context, size_t index, unsigned worker)
{
    struct sharing *s = context;
    const struct function *function = &s->program->functions.items[s->functions->items[index]];
    struct liveness l = {s->program, function->graph, true, 0};
    struct assumptions *assumed = &s->assumed[index];
    u32_vector *targets = &s->scratch[worker];
    if (s->is_first_round) {
        tell_callees(s, &l, targets);
        assumed->targets = ARENA_COPY_VECTOR(&s->arenas[worker], targets);
        assumed->target_count = (uint32_t)targets->count;
    }
    uint32_t sum = 0;
    for (uint32_t i = 0; i < assumed->target_count; i++)
        sum += atomic_load_explicit(
            &s->program->fragments.items[assumed->targets[i]].flags_at_entry, memory_order_relaxed);
    bool returns_flags = function->graph->returns_flags;
    if (sum == assumed->sum_at_targets && returns_flags == assumed->returns_flags)
        return;
    assumed->sum_at_targets = sum;
    assumed->returns_flags = returns_flags;
    if (solve_function(&l, function, function->graph))
        s->changed = true;
    tell_callees(s, &l, targets);
}

/* For code without a graph: the flags that it reads before its first branch, call or return. */
static uint8_t flags_read_first(const struct program *program, uint64_t address)
{
    enum { INSNS_EXAMINED = 32 };
    struct code code = program_code_at(program, address);
    uint8_t read = 0, written = 0;
    for (unsigned i = 0; i < INSNS_EXAMINED && code.size > 0 && written != ALL_FLAGS; i++) {
        struct insn insn;
        program->arch->decode(code, &insn);
        read |= insn.flags_read & (uint8_t)~written;
        written |= insn.flags_written;
        if (insn.kind > INSN_JUMP)
            break;
        code = insn.kind == INSN_JUMP ? program_code_at(program, insn.target)
                                      : code_from(code, insn.size);
    }
    return read;
}

static void examine_fragment(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct program *program = context;
    struct fragment *fragment = &program->fragments.items[index];
    if (!program->functions.items[fragment->function].graph)
        fragment->flags_at_entry |= flags_read_first(program, fragment->address);
}

void share_live_flags(const struct program *program, const u32_vector *functions)
{
    enum { ROUND_LIMIT = 64 };
    struct sharing s = {program, functions, ALLOCATE(struct assumptions, functions->count),
                        .changed = true};
    parallel_for(program->fragments.count, 1024, examine_fragment, (void *)program);
    for (unsigned round = 0; atomic_exchange(&s.changed, false); round++) {
        for (size_t i = 0; round == ROUND_LIMIT && i < functions->count; i++)
            program->functions.items[functions->items[i]].graph->returns_flags = true;
        s.is_first_round = round == 0;
        parallel_for(functions->count, 256, update_function, &s);
    }
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        arena_free(&s.arenas[i]);
        VECTOR_FREE(&s.scratch[i]);
    }
    free(s.assumed);
}

uint8_t flags_live_after(const struct program *program, const struct graph *graph,
                         const struct block *block, bool is_taken)
{
    return live_on_edge(&(struct liveness){program, graph, true, 0}, block, is_taken);
}
