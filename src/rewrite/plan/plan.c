#include "rewrite/plan/plan.h"

/* A byte of extra code must save this many taken branches, however short the profile is. */
static const double LEAST_SAVING = 8;

/* The first island of veneers may take this fraction of a jump's range. */
enum { FIRST_ISLAND_DIVISOR = 16 };

struct creation {
    struct plan *plan;
    const struct counts *counts;
};

static void create_function(void *context, size_t index, unsigned worker)
{
    const struct creation *c = context;
    uint32_t member = c->plan->members.items[index];
    const struct cfg *cfg = c->plan->cfgs->of_function[member];
    struct arena *arena = &c->plan->block_arenas[worker];
    visit_blocks(c->plan->cfgs, cfg);
    struct planned_function *function = &c->plan->functions[member];
    *function =
        (struct planned_function){cfg, ARENA_ARRAY(arena, struct plan_block, cfg->block_count),
                                  cfg->block_count, .extent = EXTENT_ALL};
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        function->blocks[i] = (struct plan_block){
            i, block->next, block_jumps(block) ? block->taken : NO_BLOCK, .fragment = NOT_COPIED};
    }
    if (!c->counts)
        return;
    function->counts = function->origin_counts = c->counts->of_function[member];
    function->instructions = executed_instructions(cfg, function->counts);
}

void plan_create(struct plan *plan, const struct cfgs *cfgs, struct counts *counts,
                 const struct rewrite_settings *settings)
{
    const struct binary *binary = cfgs->binary;
    *plan = (struct plan){
        .binary = binary,
        .cfgs = cfgs,
        .profile = counts ? counts->profile : NULL,
        .settings = settings,
        .is_estimate = counts && counts->is_estimate,
        .functions = ALLOCATE(struct planned_function, binary->functions.count),
        .least_saving = LEAST_SAVING,
    };
    for (size_t i = 0; i < cfgs->functions.count; i++) {
        uint32_t index = cfgs->functions.items[i];
        if (counts && edge_profile_lists_every_edge(counts->profile) &&
            !was_instrumented(binary, counts->profile, &binary->functions.items[index]))
            plan->functions[index].reason = REASON_NOT_COUNTED;
        else
            VECTOR_PUSH(&plan->members, index);
    }
    VECTOR_APPEND(&plan->copied, plan->members.items, plan->members.count);
    use_block_spill(cfgs, plan->block_arenas);
    if (counts)
        arena_adopt(plan->arenas, &counts->arena);
    parallel_for(plan->members.count, 256, create_function, &(struct creation){plan, counts});
}

void plan_free(struct plan *plan)
{
    free(plan->functions);
    VECTOR_FREE(&plan->members);
    VECTOR_FREE(&plan->copied);
    VECTOR_FREE(&plan->fragments);
    VECTOR_FREE(&plan->patches);
    VECTOR_FREE(&plan->vtable_entries);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        arena_free(&plan->arenas[i]);
        arena_free(&plan->block_arenas[i]);
    }
    *plan = (struct plan){0};
}

void add_fragment(struct planned_function *function, const uint32_t *blocks, uint32_t count,
                  unsigned part, enum tier tier)
{
    for (uint32_t i = 0; i < count; i++)
        function->blocks[blocks[i]].fragment = function->fragment_count;
    function->fragments[function->fragment_count++] = (struct output_fragment){
        function, blocks, count, .part = (uint8_t)part, .tier = (uint8_t)tier, .alignment = 1};
}

void list_fragments(struct plan *plan)
{
    for (size_t i = 0; i < plan->copied.count; i++) {
        const struct planned_function *function = &plan->functions[plan->copied.items[i]];
        for (unsigned k = 0; k < function->fragment_count; k++) {
            function->fragments[k].id = (uint32_t)plan->fragments.count;
            VECTOR_PUSH(&plan->fragments, &function->fragments[k]);
        }
    }
}

void prune_copied(struct plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->copied.count; i++) {
        const struct planned_function *function = &plan->functions[plan->copied.items[i]];
        if (!function->folded_into && function->extent != EXTENT_NONE)
            plan->copied.items[kept++] = plan->copied.items[i];
    }
    plan->copied.count = kept;
}

void drop_copies(struct plan *plan, const u32_vector *functions, enum reason reason)
{
    for (size_t i = 0; i < functions->count; i++) {
        struct planned_function *function = &plan->functions[functions->items[i]];
        function->fragment_count = 0;
        function->extent = EXTENT_NONE;
        function->reason = (uint8_t)reason;
    }
    prune_copied(plan);
    size_t fragments = 0, patches = 0, entries = 0;
    for (size_t i = 0; i < plan->fragments.count; i++)
        if (plan->fragments.items[i]->function->fragment_count)
            plan->fragments.items[fragments++] = plan->fragments.items[i];
    for (size_t i = 0; i < plan->patches.count; i++)
        if (copy_of(plan, &plan->binary->functions.items[plan->patches.items[i].function]))
            plan->patches.items[patches++] = plan->patches.items[i];
    for (size_t i = 0; i < plan->vtable_entries.count; i++)
        if (copy_of(plan, function_at(plan->binary, plan->vtable_entries.items[i].original)))
            plan->vtable_entries.items[entries++] = plan->vtable_entries.items[i];
    plan->fragments.count = fragments;
    plan->patches.count = patches;
    plan->vtable_entries.count = entries;
}

struct exit_plan plan_exit(const struct plan *plan, const struct output_fragment *fragment,
                           uint32_t position)
{
    const struct planned_function *function = fragment->function;
    const struct plan_block *block = &function->blocks[fragment->blocks[position]];
    const struct block *origin = &function->cfg->blocks[block->origin];
    bool has_following = position + 1 < fragment->block_count;
    bool next_follows = has_following && fragment->blocks[position + 1] == block->next;
    bool taken_follows = has_following && fragment->blocks[position + 1] == block->taken;
    if (origin->exit == EXIT_JUMP)
        return (struct exit_plan){.needs_jump = !taken_follows, .jump_is_taken_edge = true};
    if (origin->exit == EXIT_BRANCH && !next_follows &&
        (taken_follows || (block->marks & PLAN_PREFER_NEXT)) &&
        !(block->marks & (PLAN_COUNT_NEXT | PLAN_COUNT_TAKEN)) &&
        plan->binary->arch->can_invert(block_terminator(function->cfg, origin).bytes))
        return (struct exit_plan){true, !taken_follows, true};
    return (struct exit_plan){.needs_jump = block_falls(origin) && !next_follows};
}

bool is_too_distant_to_patch(const struct binary *binary, uint64_t address)
{
    const struct short_reach *reach = binary->arch->short_reach;
    return reach && binary->image.end - address >
                        reach->jump_range - reach->jump_range / FIRST_ISLAND_DIVISOR;
}

uint8_t patch_form(const struct arch *arch, const struct patch *patch)
{
    return patch->is_distant ? arch->short_reach->saving_form : arch->outward_form;
}
