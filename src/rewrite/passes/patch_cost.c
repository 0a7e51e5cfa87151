/* Removes the entry patch of a short function that is often called through pointers, if its copy
 * gains less than the patch's jump costs. Calls from other copies still go to its copy. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/entry_counts.h"
#include "rewrite/plan/statistics.h"

/* Measured: the jump costs as much as PATCH_COST taken branches within a function, which shows only
 * in a function of few instructions. HEAT is a multiple of plan->least_saving. */
static const double PATCH_COST = 1.25, SHORT_FUNCTION = 60, HEAT = 2500;

static bool gains_little(const struct plan *plan, const struct planned_function *function)
{
    struct statistics before = {0}, after = {0};
    count_original(plan->binary, function->cfg, function->origin_counts, &before);
    count_copy(plan->sizes, function, &after);
    double entries = (double)function->origin_counts[0].entries;
    /* The original's direct calls go through patches themselves. */
    double gain = (double)(before.counts[STAT_TAKEN] + before.counts[STAT_PLT_CALLS] +
                           before.counts[STAT_CALLS]) -
                  (double)(after.counts[STAT_TAKEN] + after.counts[STAT_INDIRECT_CALLS]);
    return gain < PATCH_COST * entries &&
           (double)before.counts[STAT_INSTRUCTIONS] < SHORT_FUNCTION * entries;
}

void drop_costly_patches(struct plan *plan)
{
    /* Samples give no counts of calls. */
    if (plan->settings->shuffle_seed || plan->is_estimate)
        return;
    uint64_t label_jumps = 0, *entries = count_indirect_entries(plan, &label_jumps);
    size_t kept = 0;
    for (size_t i = 0; i < plan->patches.count; i++) {
        const struct patch *patch = &plan->patches.items[i];
        if (patch->block != 0 || (double)entries[patch->function] <= plan->least_saving * HEAT ||
            !gains_little(plan, &plan->functions[patch->function]))
            plan->patches.items[kept++] = *patch;
    }
    plan->patches.count = kept;
    free(entries);
}
