/* Function splitting: puts the blocks that ran into a hot fragment, and those of the others that
 * the size budget allows into a cold one. With --shuffle, blocks go anywhere. */
#include "base/random.h"
#include "rewrite/passes/passes.h"

/* One worker's state. */
struct splitter {
    struct plan *plan;
    struct planned_function *function;
    u32_vector tiers[TIER_COUNT]; /* blocks, in order */
};

static void split_by_counts(struct splitter *s)
{
    const struct planned_function *function = s->function;
    enum tier cold = s->plan->settings->keeps_cold_blocks_inline ? TIER_HOT : TIER_COLD;
    VECTOR_APPEND(&s->tiers[TIER_HOT], function->hot_order, function->hot_count);
    for (uint32_t i = 0; i < function->block_count; i++) {
        if (has_run(function, i) ? !function->hot_order
                                 : function->blocks[i].extent <= function->extent)
            VECTOR_PUSH(&s->tiers[has_run(function, i) ? TIER_HOT : cold], i);
    }
}

static void split_at_random(struct splitter *s)
{
    uint64_t state = s->plan->settings->shuffle_seed ^ mix_bits(planned_address(s->function));
    VECTOR_PUSH(&s->tiers[TIER_HOT], 0);
    for (uint32_t i = 1; i < s->function->block_count; i++) {
        if (s->function->blocks[i].extent != EXTENT_EXECUTED && random_below(&state, 4) == 0)
            continue;
        u32_vector *tier = &s->tiers[random_below(&state, TIER_COUNT)];
        uint32_t fixed = tier == &s->tiers[TIER_HOT]; /* the entry stays first */
        VECTOR_PUSH(tier, i);
        uint32_t *other = &tier->items[fixed + random_below(&state, (uint32_t)tier->count - fixed)];
        VECTOR_LAST(tier) = *other;
        *other = i;
    }
}

/* An output fragment has one unwind record, so it has one CIE and one exception table. */
static bool may_mix_parts(const struct binary *binary, const struct cfg *cfg)
{
    if (!cfg->parts[1])
        return true;
    const struct fde *a = fragment_fde(binary, cfg->parts[0]),
                     *b = fragment_fde(binary, cfg->parts[1]);
    return a && b ? a->cie == b->cie && !a->lsda && !b->lsda : a == b;
}

static void form_fragments(struct splitter *s, struct arena *arena)
{
    struct planned_function *function = s->function;
    unsigned parts = may_mix_parts(s->plan->binary, function->cfg) ? 1 : 2;
    size_t total = 0, used = 0;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        total += s->tiers[tier].count;
    uint32_t *blocks = ARENA_ARRAY(arena, uint32_t, total);
    function->fragments = ARENA_ARRAY(arena, struct output_fragment, (size_t)parts * TIER_COUNT);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        for (unsigned part = 0; part < parts; part++) {
            size_t first = used;
            for (size_t i = 0; i < s->tiers[tier].count; i++)
                if (parts == 1 || block_part(origin_of(function, s->tiers[tier].items[i])) == part)
                    blocks[used++] = s->tiers[tier].items[i];
            if (used > first)
                add_fragment(function, blocks + first, (uint32_t)(used - first), part, tier);
        }
    }
}

static void split_function(void *context, size_t index, unsigned worker)
{
    struct splitter *s = (struct splitter *)context + worker;
    struct planned_function *function = s->function =
        &s->plan->functions[s->plan->copied.items[index]];
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        s->tiers[tier].count = 0;
    if (s->plan->settings->shuffle_seed)
        split_at_random(s);
    else
        split_by_counts(s);
    form_fragments(s, &s->plan->arenas[worker]);
    for (uint32_t i = 0; i < function->block_count; i++)
        if (function->counts[i].next > function->counts[i].taken)
            function->blocks[i].marks |= PLAN_PREFER_NEXT;
}

void split_functions(struct plan *plan)
{
    struct splitter workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct splitter){.plan = plan};
    parallel_for(plan->copied.count, 64, split_function, workers);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        for (enum tier tier = 0; tier < TIER_COUNT; tier++)
            VECTOR_FREE(&workers[i].tiers[tier]);
    list_fragments(plan);
}
