/* Samples give each block an estimate, and the reconciler turns those into counts that fit the
 * graph. The weights below were fitted to exact counts of GCC, sampled by a timer. */
#include "rewrite/sampled.h"

#include "base/sort.h"
#include "rewrite/flow.h"
#include "rewrite/reconcile.h"

#include <math.h>

enum { INSTRUCTIONS_PER_SAMPLE = 1 << 12, SAMPLE_LIMIT = 1 << 24 };

/* In sixteenths of an instruction. Among paths that fit the samples about as well, these make the
 * compiler's own guess decide. */
enum { INSTRUCTION = 16, COST_TAKEN = 40, COST_UNLIKELY = 256, COST_EXCEPTIONAL = 1024 };

struct inference {
    struct program *program;
    const u32_vector *functions;
    struct reconciler reconcilers[WORKER_LIMIT];
};

/* All samples have the same source, so they are in the order of their addresses. */
static struct edge_range samples_in(const struct edge_profile *profile, uint64_t start,
                                    uint64_t end)
{
    const struct edge *edges = profile->edges.items;
    size_t count = profile->edges.count;
    return (struct edge_range){edges + count_below(&edges->to, count, sizeof *edges, start),
                               edges + count_below(&edges->to, count, sizeof *edges, end)};
}

static uint64_t count_of(const struct edge *sample)
{
    return MINIMUM((uint64_t)sample->count, SAMPLE_LIMIT);
}

uint64_t sampled_instructions(const struct program *program, const struct function *function)
{
    uint64_t sum = 0;
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(program, function, part);
        struct edge_range range =
            samples_in(program->profile, fragment->address, fragment->address + fragment->size);
        for (const struct edge *sample = range.first; sample < range.end; sample++)
            sum += count_of(sample);
    }
    return sum * INSTRUCTIONS_PER_SAMPLE;
}

/* A sample names the instruction after the one that took the time. So a block that falls into the
 * next owns that one's first address too, and its own first address is partly its predecessors'.
 * Roots are averaged, so that one load that misses the cache does not stand for a whole block. */
static struct estimated_block estimate_block(const struct edge_profile *profile,
                                             const struct block *block)
{
    bool owns_next = block->exit == EXIT_FALL;
    if (block->insn_count == 0)
        return (struct estimated_block){.exposure = 1};
    uint32_t length = block->insn_count + (uint32_t)owns_next;
    struct edge_range range = samples_in(profile, block->address, block_end(block) + owns_next);
    double mean = 0;
    for (const struct edge *sample = range.first; sample < range.end; sample++)
        mean += sqrt((double)count_of(sample) / (sample->to == block->address ? 2 : 1)) / length;
    double samples = fmin(mean > 1 ? mean * mean : mean, SAMPLE_LIMIT);
    return (struct estimated_block){(uint64_t)ceil(samples * INSTRUCTIONS_PER_SAMPLE),
                                    length * INSTRUCTION, 0};
}

/* NO_BLOCK is OUTSIDE. */
static void add_edge(struct reconciler *r, const struct graph *graph, uint32_t from, uint32_t to,
                     uint32_t cost)
{
    bool enters_cold_part = from < graph->block_count && to < graph->block_count &&
                            block_part(&graph->blocks[to]) > block_part(&graph->blocks[from]);
    VECTOR_PUSH(&r->edges,
                (struct estimated_edge){from, to, enters_cold_part ? COST_UNLIKELY : cost, 0});
}

/* The edge to `next` comes first, in a block that may have one. */
static void add_exits(struct reconciler *r, const struct graph *graph, uint32_t index, uint32_t hub)
{
    const struct block *block = &graph->blocks[index];
    if (block_falls(block))
        add_edge(r, graph, index, block->next, block->next == NO_BLOCK ? COST_UNLIKELY : 0);
    if (block_jumps(block)) {
        add_edge(r, graph, index, block->taken, block->exit == EXIT_BRANCH ? COST_TAKEN : 0);
    } else if (block_calls(block)) {
        add_edge(r, graph, index, OUTSIDE, COST_EXCEPTIONAL);
    } else if (block->exit == EXIT_TABLE) {
        const struct jump_table *table = block_table(graph, block);
        for (uint32_t i = 0; i < table->block_count; i++)
            add_edge(r, graph, index, table->blocks[i], 0);
        add_edge(r, graph, index, OUTSIDE, COST_UNLIKELY);
    } else if (block->exit == EXIT_INDIRECT_JUMP) {
        add_edge(r, graph, index, hub, 0);
        add_edge(r, graph, index, OUTSIDE, COST_TAKEN);
    } else if (block->exit == EXIT_RETURN) {
        add_edge(r, graph, index, OUTSIDE, 0);
    }
}

/* Indirect jumps reach the labels through one added block, so that edges do not multiply. */
static void pose_problem(struct reconciler *r, const struct edge_profile *profile,
                         const struct graph *graph)
{
    uint32_t hub = graph->block_count;
    r->edges.count = 0;
    VECTOR_RESET(&r->blocks, graph->block_count + 1);
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block *block = &graph->blocks[i];
        r->blocks.items[i] = estimate_block(profile, block);
        add_exits(r, graph, i, hub);
        if (block->traits & BLOCK_LABEL)
            add_edge(r, graph, hub, i, 0);
        if (i == 0 || (block->traits & BLOCK_ROOTS))
            add_edge(r, graph, OUTSIDE, i, i == 0 ? 0 : COST_EXCEPTIONAL);
    }
}

static struct flow make_flow(const struct block *block, uint64_t count, uint64_t next)
{
    bool always_leaves =
        block_calls(block) || block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP;
    uint64_t taken = always_leaves ? count : block_jumps(block) ? count - next : 0;
    return (struct flow){.count = count, .next = next, .taken = taken};
}

static void read_solution(const struct reconciler *r, struct function *function)
{
    const struct graph *graph = function->graph;
    uint32_t previous = NO_BLOCK;
    for (const struct estimated_edge *edge = r->edges.items; edge < r->edges.items + r->edges.count;
         edge++) {
        if (edge->from == OUTSIDE) {
            function->flow[edge->to].arrivals = edge->count;
        } else if (edge->from < graph->block_count && edge->from != previous) {
            const struct block *block = &graph->blocks[edge->from];
            function->flow[edge->from] = make_flow(block, r->blocks.items[edge->from].count,
                                                   block_falls(block) ? edge->count : 0);
            previous = edge->from;
        }
    }
}

/* For a graph too tangled to solve: each branch splits as the estimates of its two sides do. */
static void split_by_estimates(const struct reconciler *r, struct function *function)
{
    const struct estimated_block *estimates = r->blocks.items;
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        const struct block *block = &function->graph->blocks[i];
        bool branches = block->exit == EXIT_BRANCH && block->taken != NO_BLOCK;
        double next = block->next == NO_BLOCK ? 0 : (double)estimates[block->next].estimate + 1;
        double taken = branches ? (double)estimates[block->taken].estimate : 0;
        double share = next / fmax(next + taken, 1);
        uint64_t count = estimates[i].estimate;
        function->flow[i] = make_flow(block, count, (uint64_t)((double)count * share));
    }
    function->flow[0].arrivals = function->flow[0].count;
}

static void run_once(struct function *function, uint32_t index)
{
    const struct block *block = &function->graph->blocks[index];
    function->flow[index] = make_flow(block, 1, block->next != NO_BLOCK);
}

/* A block without samples may well have run, and a detour through distant code costs far more than
 * its room. So all stay near the hot ones, but for the compiler's cold part and for dead ends. */
static void keep_plausible_blocks(struct function *function)
{
    const struct graph *graph = function->graph;
    u32_vector pending = {0};
    for (uint32_t i = 0; i < graph->block_count; i++) {
        if (function->flow[i].count == 0 && (i == 0 || (graph->blocks[i].traits & BLOCK_LABEL)))
            run_once(function, i);
        if (function->flow[i].count > 0)
            VECTOR_PUSH(&pending, i);
    }
    while (pending.count > 0) {
        uint32_t pair[2];
        const uint32_t *successors;
        const struct block *from = &graph->blocks[pending.items[--pending.count]];
        for (uint32_t k = block_successors(graph, from, pair, &successors); k-- > 0;) {
            const struct block *to = &graph->blocks[successors[k]];
            bool is_dead_end = block_falls(to) && to->next == NO_BLOCK;
            if (function->flow[successors[k]].count > 0 || block_part(to) || is_dead_end)
                continue;
            run_once(function, successors[k]);
            VECTOR_PUSH(&pending, successors[k]);
        }
    }
    VECTOR_FREE(&pending);
}

static void infer_function(void *context, size_t index, unsigned worker)
{
    struct inference *all = context;
    struct function *function = &all->program->functions.items[all->functions->items[index]];
    struct reconciler *r = &all->reconcilers[worker];
    function->flow =
        ARENA_ARRAY(&all->program->arenas[worker], struct flow, function->graph->block_count);
    pose_problem(r, all->program->profile, function->graph);
    if (reconcile(r))
        read_solution(r, function);
    else
        split_by_estimates(r, function);
    keep_plausible_blocks(function);
}

void infer_flows(struct program *program, const u32_vector *functions)
{
    struct inference *all = ALLOCATE(struct inference, 1);
    all->program = program;
    all->functions = functions;
    parallel_for(functions->count, 8, infer_function, all);
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        reconciler_free(&all->reconcilers[i]);
    free(all);
}
