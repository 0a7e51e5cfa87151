/* Counter placement. The arcs that would cost most to count form a spanning tree, and only the
 * others get counters (Knuth and Stevenson, 1973). Costs come from static estimates of frequencies.
 */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/arcs.h"

#include <float.h>

enum { OUTSIDE = 0, BUCKET_COUNT = 128 };

struct candidate_arc {
    uint32_t from, to; /* nodes, as in profile/edges/counter_map.h */
    uint32_t block;
    uint32_t next_in_bucket;
    uint8_t mark; /* the enum plan_mark that would count it */
};

/* One worker's state. */
struct counter_planner {
    struct plan *plan;
    VECTOR(float) frequencies;
    VECTOR(struct candidate_arc) arcs;
    u32_vector parents;
};

static uint32_t top_of(uint32_t block)
{
    return block == NO_BLOCK ? OUTSIDE : 2 * block + 1;
}

static uint32_t bottom_of(uint32_t block)
{
    return 2 * block + 2;
}

static bool is_unlikely(const struct cfg *cfg, uint32_t index)
{
    const struct block *block = &cfg->blocks[index];
    return index != NO_BLOCK && (block_part(block) || block->exit == EXIT_TRAP ||
                                 (block->exit == EXIT_CALL && block->next == NO_BLOCK));
}

static float taken_share(const struct cfg *cfg, uint32_t index)
{
    const struct block *block = &cfg->blocks[index];
    if (block->exit != EXIT_BRANCH)
        return block->exit == EXIT_JUMP ? 1.0F : 0.0F;
    if (block->taken != NO_BLOCK && is_unlikely(cfg, block->taken))
        return 0.02F;
    if (block->next != NO_BLOCK && is_unlikely(cfg, block->next))
        return 0.98F;
    return block->taken <= index ? 0.6F : 0.35F;
}

/* One pass in the order of addresses, in which the target of a backward branch runs more often. */
static void estimate_frequencies(struct counter_planner *p, const struct cfg *cfg)
{
    VECTOR_RESET(&p->frequencies, cfg->block_count);
    VECTOR_RESET(&p->parents, cfg->block_count);
    float *frequencies = p->frequencies.items;
    uint32_t *is_loop_top = p->parents.items;
    for (uint32_t i = 0; i < cfg->first_cold_block; i++)
        if (cfg->blocks[i].exit == EXIT_BRANCH && cfg->blocks[i].taken <= i)
            is_loop_top[cfg->blocks[i].taken] = true;
    frequencies[0] = 1.0F;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        if (frequencies[i] == 0 && !(block->traits & (BLOCK_LANDING_PAD | BLOCK_IN_COLD_PART)))
            frequencies[i] = 0.1F;
        frequencies[i] = MINIMUM(frequencies[i] * (is_loop_top[i] ? 2.5F : 1.0F), 1000.0F);
        float taken = frequencies[i] * taken_share(cfg, i);
        if (block_jumps(block) && block->taken != NO_BLOCK && block->taken > i)
            frequencies[block->taken] += taken;
        if (block->next != NO_BLOCK && block->next > i)
            frequencies[block->next] += frequencies[i] - taken;
    }
}

/* Four buckets for each power of two, from 2^-16 up. */
static unsigned bucket_for(float cost)
{
    uint32_t bits;
    memcpy(&bits, &cost, sizeof bits);
    uint32_t lowest = (127 - 16) << 2;
    return MINIMUM(MAXIMUM(bits >> 21, lowest) - lowest, BUCKET_COUNT - 1);
}

static void add_candidate(struct counter_planner *p, uint32_t *buckets, struct candidate_arc arc,
                          float cost)
{
    uint32_t *bucket = &buckets[bucket_for(cost)];
    arc.next_in_bucket = *bucket;
    *bucket = (uint32_t)p->arcs.count;
    VECTOR_PUSH(&p->arcs, arc);
}

/* Lowering puts no counter between an exclusive load and its store, so one chosen there stays 0. */
static float counter_cost(const struct binary *binary, uint8_t live_flags, float frequency)
{
    if (live_flags & FLAG_EXCLUSIVE)
        return FLT_MAX;
    return frequency * (live_flags & binary->arch->counter_flags ? 3.0F : 1.0F);
}

static void list_candidates(struct counter_planner *p, const struct cfg *cfg, uint32_t *buckets)
{
    const struct binary *binary = p->plan->binary;
    p->arcs.count = 0;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        float frequency = p->frequencies.items[i], taken = frequency * taken_share(cfg, i);
        add_candidate(p, buckets,
                      (struct candidate_arc){top_of(i), bottom_of(i), i, .mark = PLAN_COUNT_BLOCK},
                      counter_cost(binary, block->flags_live, frequency));
        /* A counter on a branch's taken edge needs an edge block and a second jump. */
        if (block_jumps(block))
            add_candidate(
                p, buckets,
                (struct candidate_arc){bottom_of(i), top_of(block->taken), i,
                                       .mark = PLAN_COUNT_TAKEN},
                counter_cost(binary, flags_live_after(p->plan->cfgs, cfg, block, true), taken) +
                    (block->exit == EXIT_BRANCH ? 2.0F * taken : 0.0F));
        if (has_next_arc(block))
            add_candidate(p, buckets,
                          (struct candidate_arc){bottom_of(i), top_of(block->next), i,
                                                 .mark = PLAN_COUNT_NEXT},
                          counter_cost(binary, flags_live_after(p->plan->cfgs, cfg, block, false),
                                       frequency - taken));
    }
}

static uint32_t find_set(uint32_t *parents, uint32_t node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

static void place_in_function(void *context, size_t index, unsigned worker)
{
    struct counter_planner *p = (struct counter_planner *)context + worker;
    struct planned_function *function = &p->plan->functions[p->plan->copied.items[index]];
    const struct cfg *cfg = function->cfg;
    uint32_t buckets[BUCKET_COUNT];
    visit_blocks(p->plan->cfgs, cfg);
    memset(buckets, 0xff, sizeof buckets);
    estimate_frequencies(p, cfg);
    list_candidates(p, cfg, buckets);

    VECTOR_RESET(&p->parents, bottom_of(cfg->block_count));
    uint32_t *parents = p->parents.items;
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        parents[top_of(i)] = cfg->blocks[i].traits & BLOCK_ROOTS ? OUTSIDE : top_of(i);
        parents[bottom_of(i)] = has_uncountable_arc(cfg, &cfg->blocks[i]) ? OUTSIDE : bottom_of(i);
    }
    for (unsigned bucket = BUCKET_COUNT; bucket-- > 0;) {
        for (uint32_t i = buckets[bucket]; i != NO_INDEX; i = p->arcs.items[i].next_in_bucket) {
            const struct candidate_arc *arc = &p->arcs.items[i];
            uint32_t a = find_set(parents, arc->from), b = find_set(parents, arc->to);
            if (a == b)
                function->blocks[arc->block].marks |= arc->mark;
            else
                parents[MAXIMUM(a, b)] = MINIMUM(a, b);
        }
    }
}

void place_counters(struct plan *plan)
{
    struct counter_planner workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct counter_planner){.plan = plan};
    parallel_for(plan->copied.count, 128, place_in_function, workers);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        VECTOR_FREE(&workers[i].frequencies);
        VECTOR_FREE(&workers[i].arcs);
        VECTOR_FREE(&workers[i].parents);
    }
}
