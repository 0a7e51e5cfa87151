#include "rewrite/plan/entry_counts.h"

#include "rewrite/plan/calls.h"
#include "rewrite/plan/statistics.h"

/* Adds to `direct` the calls that this function's copy makes straight to other copies. */
static void count_direct_entries(const struct plan *plan, const struct planned_function *function,
                                 uint64_t *direct, uint64_t *label_jumps)
{
    for (uint32_t i = 0; i < function->cfg->block_count; i++) {
        const struct block *block = &function->cfg->blocks[i];
        const struct block_counts *counts = &function->origin_counts[i];
        const struct planned_function *callee =
            copy_of(plan, function_of_fragment(plan->binary, block->target_fragment));
        if (callee)
            direct[planned_index(plan, callee)] +=
                block->exit == EXIT_BRANCH ? counts->taken : counts->count;
        const struct planned_call *call = planned_call_of(function, i);
        for (unsigned k = 0; call && call_is_promoted(call, block) && k < call->count; k++)
            direct[planned_index(plan, representative(plan, call->targets[k].function))] +=
                call->targets[k].count;
        if (counts->count > 0 && block->exit == EXIT_INDIRECT_JUMP)
            *label_jumps += count_label_jumps(plan->binary, plan->profile, function->cfg, block);
    }
}

uint64_t *count_indirect_entries(const struct plan *plan, uint64_t *label_jumps)
{
    uint64_t *counts = ALLOCATE(uint64_t, plan->binary->functions.count);
    for (size_t i = 0; i < plan->copied.count; i++)
        count_direct_entries(plan, &plan->functions[plan->copied.items[i]], counts, label_jumps);
    for (size_t i = 0; i < plan->members.count; i++) {
        const struct planned_function *function = &plan->functions[plan->members.items[i]];
        uint64_t *count = &counts[plan->members.items[i]],
                 entries = function->origin_counts[0].entries;
        *count = function->fragment_count && !function->is_in_vtables
                     ? entries - MINIMUM(entries, *count)
                     : 0;
    }
    return counts;
}
