#include "rewrite/emit/emitter.h"

void emitter_start(struct emitter *e, const struct plan *plan, struct extension *output)
{
    *e = (struct emitter){
        .plan = plan,
        .binary = plan->binary,
        .placed = {plan, ALLOCATE(struct placed_fragment, plan->fragments.count),
                   ALLOCATE(struct placed_function, plan->binary->functions.count)},
        .states = ALLOCATE(struct fragment_state, plan->fragments.count),
        /* Measuring needs only an address that is not 0. */
        .counting = {.counters = 8},
        .output = output,
    };
    use_block_spill(plan->cfgs, e->arenas);
    for (size_t i = 0; i < plan->copied.count; i++) {
        const struct planned_function *function = &plan->functions[plan->copied.items[i]];
        const struct cfg *cfg = function->cfg;
        struct placed_function *placed = placed_function(&e->placed, function);
        visit_blocks(plan->cfgs, cfg);
        placed->offsets = ARENA_ARRAY(e->arenas, uint32_t, function->block_count);
        placed->table_addresses =
            ARENA_ARRAY(e->arenas, uint64_t, MAXIMUM(cfg->table_count, cfg->table_site_count));
        if (!is_instrumenting(plan))
            continue;
        placed->edge_offsets = ARENA_ARRAY(e->arenas, uint32_t *, cfg->table_site_count);
        for (uint32_t k = 0; k < cfg->table_site_count; k++)
            placed->edge_offsets[k] = ARENA_ARRAY(
                e->arenas, uint32_t, cfg->tables[cfg->table_sites[k].table].block_count);
    }
}

void free_islands(struct emitter *e)
{
    for (size_t i = 0; i < e->islands.count; i++) {
        VECTOR_FREE(&e->islands.items[i].veneers);
        table_free(&e->islands.items[i].by_key);
    }
    VECTOR_FREE(&e->islands);
}

void emitter_free(struct emitter *e)
{
    free(e->placed.fragments);
    free(e->placed.functions);
    free(e->states);
    free_islands(e);
    buffer_free(&e->profile_head);
    frames_free(&e->runtime_frames);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        arena_free(&e->arenas[i]);
    *e = (struct emitter){0};
}
