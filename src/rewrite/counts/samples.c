/* Samples give each block an estimate, and profile inference turns those into counts that fit the
 * graph. The weights below were fitted to exact counts of GCC, sampled by a timer. */
#include "rewrite/counts/samples.h"

#include "base/sort.h"
#include "rewrite/counts/profile_inference.h"

#include <math.h>

enum { INSTRUCTIONS_PER_SAMPLE = 1 << 12, SAMPLE_LIMIT = 1 << 24 };

/* In sixteenths of an instruction. Among paths that fit the samples about as well, these let the
 * compiler's own layout decide. */
enum { INSTRUCTION = 16, COST_TAKEN = 40, COST_UNLIKELY = 256, COST_EXCEPTIONAL = 1024 };

struct inference {
    struct counts *counts;
    struct inference_problem problems[WORKER_LIMIT];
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

uint64_t sampled_instructions(const struct binary *binary, const struct edge_profile *profile,
                              const struct function *function)
{
    uint64_t sum = 0;
    for (unsigned part = 0; part < part_count(function); part++) {
        const struct fragment *fragment = function_part(binary, function, part);
        struct edge_range range =
            samples_in(profile, fragment->address, fragment->address + fragment->size);
        for (const struct edge *sample = range.first; sample < range.end; sample++)
            sum += count_of(sample);
    }
    return sum * INSTRUCTIONS_PER_SAMPLE;
}

/* A sample names the instruction after the one that took the time. So a block that falls into the
 * next owns that one's first address too, and its own first address is partly its predecessors'.
 * Square roots are averaged, so that one load that misses the cache does not stand for a whole
 * block. */
static struct estimated_block estimate_block(const struct edge_profile *profile,
                                             const struct block *block)
{
    bool owns_next = block->exit == EXIT_FALL;
    if (block->insn_count == 0)
        return (struct estimated_block){.weight = 1};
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
static void add_edge(struct inference_problem *r, const struct cfg *cfg, uint32_t from, uint32_t to,
                     uint32_t cost)
{
    bool enters_cold_part = from < cfg->block_count && to < cfg->block_count &&
                            block_part(&cfg->blocks[to]) > block_part(&cfg->blocks[from]);
    VECTOR_PUSH(&r->edges,
                (struct estimated_edge){from, to, enters_cold_part ? COST_UNLIKELY : cost, 0});
}

/* The edge to `next` comes first, in a block that may have one. */
static void add_exits(struct inference_problem *r, const struct cfg *cfg, uint32_t index,
                      uint32_t hub)
{
    const struct block *block = &cfg->blocks[index];
    if (block_falls(block))
        add_edge(r, cfg, index, block->next, block->next == NO_BLOCK ? COST_UNLIKELY : 0);
    if (block_jumps(block)) {
        add_edge(r, cfg, index, block->taken, block->exit == EXIT_BRANCH ? COST_TAKEN : 0);
    } else if (block_calls(block)) {
        add_edge(r, cfg, index, OUTSIDE, COST_EXCEPTIONAL);
    } else if (block->exit == EXIT_TABLE) {
        const struct jump_table *table = block_table(cfg, block);
        for (uint32_t i = 0; i < table->block_count; i++)
            add_edge(r, cfg, index, table->blocks[i], 0);
        add_edge(r, cfg, index, OUTSIDE, COST_UNLIKELY);
    } else if (block->exit == EXIT_INDIRECT_JUMP) {
        add_edge(r, cfg, index, hub, 0);
        add_edge(r, cfg, index, OUTSIDE, COST_TAKEN);
    } else if (block->exit == EXIT_RETURN) {
        add_edge(r, cfg, index, OUTSIDE, 0);
    }
}

/* Indirect jumps reach the address-taken blocks through one added block, so that edges do not
 * multiply. */
static void pose_problem(struct inference_problem *r, const struct edge_profile *profile,
                         const struct cfg *cfg)
{
    uint32_t hub = cfg->block_count;
    r->edges.count = 0;
    VECTOR_RESET(&r->blocks, cfg->block_count + 1);
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        r->blocks.items[i] = estimate_block(profile, block);
        add_exits(r, cfg, i, hub);
        if (block->traits & BLOCK_ADDRESS_TAKEN)
            add_edge(r, cfg, hub, i, 0);
        if (i == 0 || (block->traits & BLOCK_ROOTS))
            add_edge(r, cfg, OUTSIDE, i, i == 0 ? 0 : COST_EXCEPTIONAL);
    }
}

static struct block_counts make_counts(const struct block *block, uint64_t count, uint64_t next)
{
    bool always_leaves =
        block_calls(block) || block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP;
    uint64_t taken = always_leaves ? count : block_jumps(block) ? count - next : 0;
    return (struct block_counts){.count = count, .next = next, .taken = taken};
}

static void read_solution(const struct inference_problem *r, const struct cfg *cfg,
                          struct block_counts *counts)
{
    uint32_t previous = NO_BLOCK;
    for (const struct estimated_edge *edge = r->edges.items; edge < r->edges.items + r->edges.count;
         edge++) {
        if (edge->from == OUTSIDE) {
            counts[edge->to].entries = edge->count;
        } else if (edge->from < cfg->block_count && edge->from != previous) {
            const struct block *block = &cfg->blocks[edge->from];
            counts[edge->from] = make_counts(block, r->blocks.items[edge->from].count,
                                             block_falls(block) ? edge->count : 0);
            previous = edge->from;
        }
    }
}

/* For a graph too complex to solve: each branch splits as the estimates of its two sides do. */
static void split_by_estimates(const struct inference_problem *r, const struct cfg *cfg,
                               struct block_counts *counts)
{
    const struct estimated_block *estimates = r->blocks.items;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        bool branches = block->exit == EXIT_BRANCH && block->taken != NO_BLOCK;
        double next = block->next == NO_BLOCK ? 0 : (double)estimates[block->next].estimate + 1;
        double taken = branches ? (double)estimates[block->taken].estimate : 0;
        double share = next / fmax(next + taken, 1);
        uint64_t count = estimates[i].estimate;
        counts[i] = make_counts(block, count, (uint64_t)((double)count * share));
    }
    counts[0].entries = counts[0].count;
}

static void run_once(const struct cfg *cfg, struct block_counts *counts, uint32_t index)
{
    const struct block *block = &cfg->blocks[index];
    counts[index] = make_counts(block, 1, block->next != NO_BLOCK);
}

/* A block without samples may well have run, and a detour through distant code costs far more than
 * its bytes. So every block stays with the hot ones, except the compiler's cold part and dead ends.
 */
static void keep_plausible_blocks(const struct cfg *cfg, struct block_counts *counts)
{
    u32_vector pending = {0};
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        if (counts[i].count == 0 && (i == 0 || (cfg->blocks[i].traits & BLOCK_ADDRESS_TAKEN)))
            run_once(cfg, counts, i);
        if (counts[i].count > 0)
            VECTOR_PUSH(&pending, i);
    }
    while (pending.count > 0) {
        uint32_t pair[2];
        const uint32_t *successors;
        const struct block *from = &cfg->blocks[pending.items[--pending.count]];
        for (uint32_t k = block_successors(cfg, from, pair, &successors); k-- > 0;) {
            const struct block *to = &cfg->blocks[successors[k]];
            bool is_dead_end = block_falls(to) && to->next == NO_BLOCK;
            if (counts[successors[k]].count > 0 || block_part(to) || is_dead_end)
                continue;
            run_once(cfg, counts, successors[k]);
            VECTOR_PUSH(&pending, successors[k]);
        }
    }
    VECTOR_FREE(&pending);
}

static void infer_function(void *context, size_t index, unsigned worker)
{
    struct inference *inference = context;
    const struct counts *counts = inference->counts;
    uint32_t function = counts->cfgs->functions.items[index];
    const struct cfg *cfg = counts->cfgs->of_function[function];
    struct inference_problem *r = &inference->problems[worker];
    pose_problem(r, counts->profile, cfg);
    if (infer_counts(r))
        read_solution(r, cfg, counts->of_function[function]);
    else
        split_by_estimates(r, cfg, counts->of_function[function]);
    keep_plausible_blocks(cfg, counts->of_function[function]);
}

void infer_counts_from_samples(struct counts *counts)
{
    struct inference *inference = ALLOCATE(struct inference, 1);
    inference->counts = counts;
    parallel_for(counts->cfgs->functions.count, 8, infer_function, inference);
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        inference_problem_free(&inference->problems[i]);
    free(inference);
}
