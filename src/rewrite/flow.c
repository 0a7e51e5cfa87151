#include "rewrite/flow.h"

#include "base/sort.h"

/* Keeps sums over a whole program from overflowing. */
#define COUNT_LIMIT (UINT64_C(1) << 46)

struct attachment {
    struct program *program;
    const u32_vector *functions;
};

static uint64_t count_of(const struct edge *edge)
{
    return MINIMUM((uint64_t)edge->count, COUNT_LIMIT);
}

struct edge_range edges_leaving(const struct program *program, uint64_t start, uint64_t end)
{
    const struct edge *edges = program->profile->edges.items;
    size_t count = program->profile->edges.count, first = COUNT_BELOW(edges, count, start),
           last = first;
    while (last < count && edges[last].from < end)
        last++;
    return (struct edge_range){edges + first, edges + last};
}

/* A complete profile has an entry edge for every arrival. In another, they follow from the rest. */
static bool is_arrival(const struct program *program, const struct edge *edge,
                       const struct function *target)
{
    if (edge->kind == EDGE_ENTRY || (program->profile->is_complete && target->graph))
        return edge->kind == EDGE_ENTRY;
    return edge->kind == EDGE_CALL ||
           (edge->kind == EDGE_BRANCH && function_at(program, edge->from) != target);
}

void find_profiled_functions(const struct program *program, u32_vector *functions,
                             u64_vector *entries)
{
    struct tally {
        uint64_t entries, calls;
        bool is_mentioned;
    } *tallies = ALLOCATE(struct tally, program->functions.count);
    for (size_t i = 0; i < program->profile->edges.count; i++) {
        const struct edge *edge = &program->profile->edges.items[i];
        const struct function *source = function_at(program, edge->from),
                              *target = function_at(program, edge->to);
        if (source)
            tallies[source - program->functions.items].is_mentioned = true;
        if (!target)
            continue;
        struct tally *tally = &tallies[target - program->functions.items];
        tally->is_mentioned = true;
        if (edge->kind == EDGE_ENTRY && edge->to == function_address(program, target))
            tally->entries += count_of(edge);
        else if (edge->kind == EDGE_CALL || (edge->kind == EDGE_BRANCH && source != target))
            tally->calls += count_of(edge);
    }
    for (uint32_t i = 0; i < program->functions.count; i++) {
        if (tallies[i].is_mentioned) {
            VECTOR_PUSH(functions, i);
            VECTOR_PUSH(entries, MAXIMUM(tallies[i].entries, tallies[i].calls));
        }
    }
    free(tallies);
}

static void attach_edge(struct function *function, uint32_t index, const struct edge *edge)
{
    const struct block *block = &function->graph->blocks[index];
    struct flow *flow = &function->flow[index];
    uint64_t count = count_of(edge);
    if (block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP) {
        uint32_t target = block_at(function->graph, edge->to);
        if (target != NO_BLOCK && target != 0)
            function->flow[target].count += count;
        flow->taken += count;
    } else if (edge->kind != EDGE_CALL && edge->to == block_end(block) &&
               block->exit != EXIT_JUMP) {
        flow->next += count;
    } else if (block_calls(block) || (block_jumps(block) && edge->to == block_target(block))) {
        flow->taken += count;
        if (block->taken != NO_BLOCK)
            function->flow[block->taken].count += count;
    }
}

/* Whatever came into a block and is not seen to leave it goes on in the plainest way. */
static void infer_rest(const struct edge_profile *profile, struct function *function,
                       uint32_t index)
{
    const struct block *block = &function->graph->blocks[index];
    struct flow *flow = &function->flow[index];
    flow->count += flow->arrivals;
    flow->count = MAXIMUM(flow->count, block_calls(block) ? flow->taken : flow->taken + flow->next);
    if (block->exit == EXIT_FALL ||
        (block->exit == EXIT_BRANCH && flow->next == 0 && !profile->is_complete))
        flow->next = flow->count - flow->taken;
    else if (block_calls(block) && flow->next == 0 && !profile->is_complete &&
             block->next != NO_BLOCK)
        flow->next = flow->count;
    if (block->next != NO_BLOCK)
        function->flow[block->next].count += flow->next;
}

static void attach_function(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct attachment *a = context;
    struct function *function = &a->program->functions.items[a->functions->items[index]];
    const struct graph *graph = function->graph;
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(a->program, function, part);
        struct edge_range range =
            edges_leaving(a->program, fragment->address, fragment->address + fragment->size);
        for (const struct edge *edge = range.first; edge < range.end; edge++) {
            uint32_t block = block_holding(graph, edge->from);
            if (block != NO_BLOCK && edge->from == block_last(&graph->blocks[block]))
                attach_edge(function, block, edge);
        }
    }
    for (uint32_t i = 0; i < graph->block_count; i++)
        infer_rest(a->program->profile, function, i);
}

void attach_flows(struct program *program, const u32_vector *functions)
{
    for (size_t i = 0; i < functions->count; i++) {
        struct function *function = &program->functions.items[functions->items[i]];
        function->flow =
            ARENA_ARRAY(&program->arenas[0], struct flow, function->graph->block_count);
    }
    for (size_t i = 0; i < program->profile->edges.count; i++) {
        const struct edge *edge = &program->profile->edges.items[i];
        if (program->profile->is_complete && edge->from != 0)
            break;
        struct function *target = function_at(program, edge->to);
        uint32_t block = target && target->flow && is_arrival(program, edge, target)
                             ? block_holding(target->graph, edge->to)
                             : NO_BLOCK;
        if (block != NO_BLOCK)
            target->flow[block].arrivals += count_of(edge);
    }
    parallel_for(functions->count, 64, attach_function, &(struct attachment){program, functions});
}

uint64_t executed_instructions(const struct function *function)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < function->graph->block_count; i++)
        sum = add_saturating(sum, function->flow[i].count * function->graph->blocks[i].insn_count);
    return sum;
}

static void thread_edge(struct function *function, uint32_t *successor, uint64_t count)
{
    enum { HOP_LIMIT = 4 };
    for (unsigned hop = 0; hop < HOP_LIMIT && *successor != NO_BLOCK; hop++) {
        const struct block *empty = &function->graph->blocks[*successor];
        struct flow *flow = &function->flow[*successor];
        bool jumps = empty->exit == EXIT_JUMP && empty->insn_count == 1;
        uint32_t onward = jumps                                                ? empty->taken
                          : empty->exit == EXIT_FALL && empty->insn_count == 0 ? empty->next
                                                                               : NO_BLOCK;
        if (onward == NO_BLOCK || onward == *successor)
            return;
        flow->count -= MINIMUM(flow->count, count);
        *(jumps ? &flow->taken : &flow->next) = flow->count;
        *successor = onward;
    }
}

void thread_jumps(struct function *function)
{
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        struct block *block = &function->graph->blocks[i];
        thread_edge(function, &block->next, function->flow[i].next);
        if (block_jumps(block))
            thread_edge(function, &block->taken, function->flow[i].taken);
    }
}
