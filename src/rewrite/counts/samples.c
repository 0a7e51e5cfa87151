/* Turns samples into counts. A sample names the instruction after the one that took the time, and
 * the wait for a jump's target falls on the first instruction there. So the samples at a block's
 * first two instructions depend on the edge that led to it, and each of the rest on the instruction
 * before it.
 *
 * The costs are samples for each run, over those of an average instruction. They and the priors are
 * regressions on the exact counts of GCC, clang, perl and SQLite, sampled by a timer. */
#include "rewrite/counts/samples.h"

#include "base/sort.h"
#include "rewrite/counts/sample_fit.h"

enum { INSTRUCTIONS_PER_SAMPLE = 1 << 12, SAMPLE_LIMIT = 1 << 24 };

static const float LOAD_COST = 2.4F, STORE_COST = 0.45F, PLAIN_COST = 0.25F, LEAST_CALL_COST = 20;

/* A block of one instruction has no second one, so its successors get the cost of reaching it. */
static const float PASSED_ON_COST = 1.5F;

enum arrival { BY_FALL, BY_UNTAKEN, BY_TAKEN, BY_JUMP, BY_RETURN, BY_TABLE, BY_CALL };
static const struct {
    float first, second, misprediction;
} ARRIVAL_COSTS[] = {
    [BY_FALL] = {0, 0, 0},       [BY_UNTAKEN] = {0.08F, 0, 3.5F}, [BY_TAKEN] = {0.08F, 2.5F, 3.5F},
    [BY_JUMP] = {0.3F, 1.2F, 0}, [BY_RETURN] = {1, 0.8F, 0},      [BY_TABLE] = {1, 8, 0},
    [BY_CALL] = {1.1F, 14, 0},
};

/* Logarithms of odds. */
static const float COLD_PART_PRIOR = -8, DEAD_END_PRIOR = -5, SIDE_ENTRY_PRIOR = -4,
                   CALL_PRIOR = -0.5F, TAKEN_PRIOR = -0.4F;
enum { SHORT_LOOP = 128 };

/* The fit gives every block some count. One that the compiler took to be cold needs this much. */
static const float LEAST_COLD_COUNT = 0.05F;

/* Of a block's first and last instruction. `first` is 0 if they are the same. */
struct end_costs {
    float first, last;
};

/* One worker's state. Indirect jumps reach the address-taken blocks through one added block, so
 * that edges do not multiply. */
struct estimator {
    const struct counts *counts;
    const uint64_t *samples_of_function;
    const struct cfg *cfg;
    struct sample_fit fit;
    VECTOR(struct end_costs) costs;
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

/* The shortest loads are pops, which hit the cache. */
static float insn_cost(const struct arch *arch, struct code code, const struct insn *insn)
{
    unsigned use = arch->memory_use(code);
    return (use & MEMORY_LOADS) && insn->size > 2 ? LOAD_COST : use ? STORE_COST : PLAIN_COST;
}

/* The instructions without samples make two observations: the cheap ones, and the rest. */
static void observe_block(struct estimator *e, uint32_t index)
{
    const struct block *block = &e->cfg->blocks[index];
    const struct arch *arch = e->counts->cfgs->binary->arch;
    struct fit_block *fitted = &e->fit.blocks.items[index];
    struct end_costs *costs = &e->costs.items[index];
    struct edge_range range = samples_in(e->counts->profile, block->address, block_end(block));
    struct observation silent[2] = {0};
    struct insn insn;
    unsigned place = 0;
    fitted->first_observation = (uint32_t)e->fit.observations.count;
    for (struct code code = block_code(e->cfg, block); code.size > 0;
         code = code_from(code, insn.size), place++) {
        arch->decode(code, &insn);
        float samples = 0;
        for (; range.first < range.end && range.first->to < code.address + insn.size; range.first++)
            samples += (float)count_of(range.first);
        if (place < HEAD_LENGTH) {
            fitted->head_samples[place] = samples;
            costs->first = costs->last;
        } else if (samples > 0) {
            VECTOR_PUSH(&e->fit.observations, (struct observation){costs->last, samples, 1});
        } else {
            silent[costs->last > 1].cost += costs->last;
            silent[costs->last > 1].length++;
        }
        costs->last = insn_cost(arch, code, &insn);
    }
    for (struct observation *sum = silent; sum < silent + COUNT_OF(silent); sum++)
        if (sum->length > 0)
            VECTOR_PUSH(&e->fit.observations,
                        (struct observation){sum->cost / sum->length, 0, sum->length});
    fitted->observation_count = (uint32_t)e->fit.observations.count - fitted->first_observation;
}

/* A block that calls a function with few samples cannot have run often. */
static void observe_callee(struct estimator *e, uint32_t index)
{
    const struct binary *binary = e->counts->cfgs->binary;
    const struct block *block = &e->cfg->blocks[index];
    const struct function *callee = function_of_fragment(binary, block->target_fragment);
    if (!callee || block->exit == EXIT_BRANCH ||
        binary->fragments.items[block->target_fragment].reason == REASON_PLT)
        return;
    e->fit.blocks.items[index].callee_cost = LEAST_CALL_COST;
    e->fit.blocks.items[index].callee_samples =
        (float)e->samples_of_function[function_index(binary, callee)];
}

static bool is_dead_end(const struct block *block)
{
    return block_falls(block) && block->next == NO_BLOCK;
}

static float prior_of_target(const struct cfg *cfg, uint32_t from, uint32_t to)
{
    if (from >= cfg->block_count || to >= cfg->block_count)
        return 0;
    const struct block *target = &cfg->blocks[to];
    return block_part(target) > block_part(&cfg->blocks[from]) ? COLD_PART_PRIOR
           : is_dead_end(target)                               ? DEAD_END_PRIOR
           : block_calls(target)                               ? CALL_PRIOR
                                                               : 0;
}

/* NO_BLOCK is FIT_OUTSIDE. */
static void add_edge(struct estimator *e, uint32_t from, uint32_t to, enum arrival arrival,
                     float prior)
{
    const struct cfg *cfg = e->cfg;
    struct fit_edge edge = {from, to, .prior = prior + prior_of_target(cfg, from, to)};
    if (to < cfg->block_count) {
        bool is_passed_on =
            from < cfg->block_count && arrival != BY_RETURN && e->costs.items[from].first == 0;
        edge.cost[0] =
            (arrival == BY_FALL ? e->costs.items[from].last : ARRIVAL_COSTS[arrival].first) +
            (is_passed_on ? PASSED_ON_COST : 0);
    }
    if (to < cfg->block_count && e->costs.items[to].first > 0) {
        edge.cost[1] = ARRIVAL_COSTS[arrival].second + e->costs.items[to].first;
        edge.misprediction_cost = ARRIVAL_COSTS[arrival].misprediction;
    }
    VECTOR_PUSH(&e->fit.edges, edge);
}

/* Every block gets an edge. That to `next` comes first, in a block that may have one. */
static void add_exits(struct estimator *e, uint32_t index, uint32_t hub)
{
    const struct block *block = &e->cfg->blocks[index];
    if (block->exit == EXIT_BRANCH) {
        bool closes_loop = block->target_distance < 0 && block->target_distance > -SHORT_LOOP;
        add_edge(e, index, block->next, BY_UNTAKEN, 0);
        add_edge(e, index, block->taken, BY_TAKEN, closes_loop ? 0 : TAKEN_PRIOR);
    } else if (block->exit == EXIT_JUMP) {
        add_edge(e, index, block->taken, BY_JUMP, 0);
    } else if (block_falls(block)) {
        add_edge(e, index, block->next, block_calls(block) ? BY_RETURN : BY_FALL, 0);
    } else if (block->exit == EXIT_TABLE) {
        const struct jump_table *table = block_table(e->cfg, block);
        for (uint32_t i = 0; i < table->block_count; i++)
            add_edge(e, index, table->blocks[i], BY_TABLE, 0);
        add_edge(e, index, FIT_OUTSIDE, BY_TABLE, COLD_PART_PRIOR);
    } else {
        add_edge(e, index, block->exit == EXIT_INDIRECT_JUMP ? hub : FIT_OUTSIDE, BY_JUMP, 0);
    }
}

static void pose_problem(struct estimator *e)
{
    const struct cfg *cfg = e->cfg;
    uint32_t hub = FIT_OUTSIDE;
    e->fit.edges.count = e->fit.observations.count = 0;
    VECTOR_RESET(&e->fit.blocks, cfg->block_count + 1);
    VECTOR_RESET(&e->costs, cfg->block_count);
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        observe_block(e, i);
        observe_callee(e, i);
        if (i > 0 && (cfg->blocks[i].traits & BLOCK_ADDRESS_TAKEN))
            hub = cfg->block_count;
    }
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        add_exits(e, i, hub);
        if (i > 0 && (cfg->blocks[i].traits & BLOCK_ADDRESS_TAKEN))
            add_edge(e, hub, i, BY_TABLE, 0);
        if (i == 0 || (cfg->blocks[i].traits & BLOCK_ROOTS))
            add_edge(e, FIT_OUTSIDE, i, BY_CALL, i == 0 ? 0 : SIDE_ENTRY_PRIOR);
    }
}

static struct block_counts make_counts(const struct block *block, uint64_t count, uint64_t next)
{
    bool always_leaves =
        block_calls(block) || block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP;
    uint64_t taken = always_leaves ? count : block_jumps(block) ? count - next : 0;
    return (struct block_counts){.count = count, .next = next, .taken = taken};
}

static uint64_t whole_count(float count)
{
    return (uint64_t)(MINIMUM(count, SAMPLE_LIMIT) * INSTRUCTIONS_PER_SAMPLE);
}

static void read_solution(const struct estimator *e, struct block_counts *counts)
{
    uint32_t previous = NO_BLOCK;
    for (size_t i = 0; i < e->fit.edges.count; i++) {
        const struct fit_edge *edge = &e->fit.edges.items[i];
        if (edge->from == FIT_OUTSIDE) {
            counts[edge->to].entries = MINIMUM(whole_count(edge->count), counts[edge->to].count);
        } else if (edge->from < e->cfg->block_count && edge->from != previous) {
            const struct block *block = &e->cfg->blocks[edge->from];
            float count = e->fit.blocks.items[edge->from].count;
            if (count >= LEAST_COLD_COUNT || !(block_part(block) || is_dead_end(block)))
                counts[edge->from] = make_counts(block, whole_count(count),
                                                 block_falls(block) ? whole_count(edge->count) : 0);
            previous = edge->from;
        }
    }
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
            if (counts[successors[k]].count > 0 || block_part(to) || is_dead_end(to))
                continue;
            run_once(cfg, counts, successors[k]);
            VECTOR_PUSH(&pending, successors[k]);
        }
    }
    VECTOR_FREE(&pending);
}

static void infer_function(void *context, size_t index, unsigned worker)
{
    struct estimator *e = (struct estimator *)context + worker;
    uint32_t function = e->counts->cfgs->functions.items[index];
    e->cfg = e->counts->cfgs->of_function[function];
    pose_problem(e);
    fit_counts(&e->fit);
    read_solution(e, e->counts->of_function[function]);
    keep_plausible_blocks(e->cfg, e->counts->of_function[function]);
}

void infer_counts_from_samples(struct counts *counts)
{
    const struct binary *binary = counts->cfgs->binary;
    uint64_t *samples = ALLOCATE(uint64_t, binary->functions.count);
    for (size_t i = 0; i < counts->profile->edges.count; i++) {
        const struct edge *sample = &counts->profile->edges.items[i];
        const struct function *function = function_at(binary, sample->to);
        if (function)
            samples[function_index(binary, function)] += count_of(sample);
    }
    struct estimator workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct estimator){counts, .samples_of_function = samples};
    parallel_for(counts->cfgs->functions.count, 8, infer_function, workers);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        sample_fit_free(&workers[i].fit);
        VECTOR_FREE(&workers[i].costs);
    }
    free(samples);
}
