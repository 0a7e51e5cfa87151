#include "rewrite/counts/counts.h"

#include "base/sort.h"
#include "rewrite/counts/samples.h"

/* Keeps sums over a whole program from overflowing. */
#define COUNT_LIMIT (UINT64_C(1) << 46)

static uint64_t count_of(const struct edge *edge)
{
    return MINIMUM((uint64_t)edge->count, COUNT_LIMIT);
}

struct edge_range edges_leaving(const struct edge_profile *profile, uint64_t start, uint64_t end)
{
    const struct edge *edges = profile->edges.items;
    size_t count = profile->edges.count, first = COUNT_BELOW(edges, count, start), last = first;
    while (last < count && edges[last].from < end)
        last++;
    return (struct edge_range){edges + first, edges + last};
}

/* A complete profile has an entry edge for every entry. In another, entries follow from the calls.
 */
static bool is_entry(const struct counts *counts, const struct edge *edge,
                     const struct function *target)
{
    if (edge->kind == EDGE_ENTRY || edge_profile_lists_every_edge(counts->profile))
        return edge->kind == EDGE_ENTRY;
    return edge->kind == EDGE_CALL ||
           (edge->kind == EDGE_BRANCH && function_at(counts->cfgs->binary, edge->from) != target);
}

bool was_instrumented(const struct binary *binary, const struct edge_profile *profile,
                      const struct function *function)
{
    for (unsigned part = 0; part < part_count(function); part++)
        if (edge_profile_function_at(profile, function_part(binary, function, part)->address))
            return true;
    return false;
}

void find_profiled_functions(const struct binary *binary, const struct edge_profile *profile,
                             struct profiled_functions *found)
{
    struct sum {
        uint64_t entries, calls;
        bool is_mentioned;
    } *sums = ALLOCATE(struct sum, binary->functions.count);
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        const struct function *source = function_at(binary, edge->from),
                              *target = function_at(binary, edge->to);
        if (source)
            sums[function_index(binary, source)].is_mentioned = true;
        if (!target)
            continue;
        struct sum *sum = &sums[function_index(binary, target)];
        sum->is_mentioned = true;
        if (edge->kind == EDGE_ENTRY && edge->to == function_address(binary, target))
            sum->entries += count_of(edge);
        else if (edge->kind == EDGE_CALL || (edge->kind == EDGE_BRANCH && source != target))
            sum->calls += count_of(edge);
    }
    for (uint32_t i = 0; i < binary->functions.count; i++) {
        if (sums[i].is_mentioned) {
            VECTOR_PUSH(&found->functions, i);
            VECTOR_PUSH(&found->entries, MAXIMUM(sums[i].entries, sums[i].calls));
        }
    }
    free(sums);
}

static void attach_edge(const struct cfg *cfg, struct block_counts *all, uint32_t index,
                        const struct edge *edge)
{
    const struct block *block = &cfg->blocks[index];
    struct block_counts *counts = &all[index];
    uint64_t count = count_of(edge);
    if (block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP) {
        uint32_t target = block_at(cfg, edge->to);
        if (target != NO_BLOCK && target != 0)
            all[target].count += count;
        counts->taken += count;
    } else if (edge->kind != EDGE_CALL && edge->to == block_end(block) &&
               block->exit != EXIT_JUMP) {
        counts->next += count;
    } else if (block_calls(block) || (block_jumps(block) && edge->to == block_target(block))) {
        counts->taken += count;
        if (block->taken != NO_BLOCK)
            all[block->taken].count += count;
    }
}

/* What enters a block and is not seen to leave it is assumed to fall through. */
static void infer_rest(const struct edge_profile *profile, const struct cfg *cfg,
                       struct block_counts *all, uint32_t index)
{
    const struct block *block = &cfg->blocks[index];
    struct block_counts *counts = &all[index];
    counts->count += counts->entries;
    counts->count =
        MAXIMUM(counts->count, block_calls(block) ? counts->taken : counts->taken + counts->next);
    if (block->exit == EXIT_FALL || (block->exit == EXIT_BRANCH && counts->next == 0 &&
                                     !edge_profile_lists_every_edge(profile)))
        counts->next = counts->count - counts->taken;
    else if (block_calls(block) && counts->next == 0 && !edge_profile_lists_every_edge(profile) &&
             block->next != NO_BLOCK)
        counts->next = counts->count;
    if (block->next != NO_BLOCK)
        all[block->next].count += counts->next;
}

static void attach_function(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct counts *counts = context;
    uint32_t function = counts->cfgs->functions.items[index];
    const struct cfg *cfg = counts->cfgs->of_function[function];
    for (unsigned part = 0; part < part_count(cfg->function); part++) {
        const struct fragment *fragment = cfg->parts[part];
        struct edge_range range =
            edges_leaving(counts->profile, fragment->address, fragment->address + fragment->size);
        for (const struct edge *edge = range.first; edge < range.end; edge++) {
            uint32_t block = block_holding(cfg, edge->from);
            if (block != NO_BLOCK && edge->from == block_last(&cfg->blocks[block]))
                attach_edge(cfg, counts->of_function[function], block, edge);
        }
    }
    for (uint32_t i = 0; i < cfg->block_count; i++)
        infer_rest(counts->profile, cfg, counts->of_function[function], i);
}

static void attach_entries(struct counts *counts)
{
    const struct binary *binary = counts->cfgs->binary;
    for (size_t i = 0; i < counts->profile->edges.count; i++) {
        const struct edge *edge = &counts->profile->edges.items[i];
        if (edge_profile_lists_every_edge(counts->profile) && edge->from != 0)
            break;
        const struct function *target = function_at(binary, edge->to);
        const struct cfg *cfg = cfg_of(counts->cfgs, target);
        uint32_t block =
            cfg && is_entry(counts, edge, target) ? block_holding(cfg, edge->to) : NO_BLOCK;
        if (block != NO_BLOCK)
            counts->of_function[function_index(binary, target)][block].entries += count_of(edge);
    }
}

void assign_counts(struct counts *counts, const struct cfgs *cfgs)
{
    *counts = (struct counts){cfgs, cfgs->profile, edge_profile_has_samples(cfgs->profile),
                              .of_function =
                                  ALLOCATE(struct block_counts *, cfgs->binary->functions.count)};
    for (size_t i = 0; i < cfgs->functions.count; i++) {
        uint32_t function = cfgs->functions.items[i];
        counts->of_function[function] = ARENA_ARRAY(&counts->arena, struct block_counts,
                                                    cfgs->of_function[function]->block_count);
    }
    if (counts->is_estimate) {
        infer_counts_from_samples(counts);
    } else {
        attach_entries(counts);
        parallel_for(cfgs->functions.count, 64, attach_function, counts);
    }
}

static bool is_in_counts(const struct cfgs *cfgs, const struct edge *edge)
{
    const struct cfg *cfg = cfg_of(cfgs, function_at(cfgs->binary, edge->from));
    uint32_t block = cfg ? block_holding(cfg, edge->from) : NO_BLOCK;
    return block != NO_BLOCK && cfg->blocks[block].exit <= EXIT_CALL &&
           cfg_of(cfgs, function_at(cfgs->binary, edge->to));
}

void drop_counted_edges(const struct counts *counts, struct edge_profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        if (!is_in_counts(counts->cfgs, &profile->edges.items[i]))
            profile->edges.items[kept++] = profile->edges.items[i];
    profile->edges.items = reallocate(profile->edges.items, kept, sizeof(struct edge));
    profile->edges.count = profile->edges.capacity = kept;
}

void counts_free(struct counts *counts)
{
    free(counts->of_function);
    arena_free(&counts->arena);
    *counts = (struct counts){0};
}

uint64_t executed_instructions(const struct cfg *cfg, const struct block_counts *counts)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < cfg->block_count; i++)
        sum = add_saturating(sum, counts[i].count * cfg->blocks[i].insn_count);
    return sum;
}
