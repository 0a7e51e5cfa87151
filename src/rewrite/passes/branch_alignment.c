/* Branch alignment: keeps hot branches off 32-byte boundaries. With the microcode for Intel's jump
 * conditional code (JCC) erratum, a Skylake-derived processor does not cache the decoded form of 32
 * bytes in which a branch, or a comparison fused with one, reaches the end. */
#include "rewrite/passes/passes.h"

/* As a multiple of plan->least_saving. Colder code seldom is in that cache, so padding would only
 * make it larger. */
enum { HEAT = 2000 };

static void mark_function(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    for (uint32_t i = 0; i < function->block_count; i++)
        if (plan->settings->shuffle_seed ||
            (double)function->counts[i].count >= plan->least_saving * HEAT)
            function->blocks[i].marks |= PLAN_ALIGN_BRANCHES;
}

void align_branches(struct plan *plan)
{
    const struct rewrite_settings *settings = plan->settings;
    bool is_wanted = settings->branch_alignment == SWITCH_AUTO
                         ? settings->shuffle_seed % 2 == 1
                         : settings->branch_alignment == SWITCH_ON;
    if (is_wanted && plan->binary->arch->branch_boundary)
        parallel_for(plan->copied.count, 256, mark_function, plan);
}
