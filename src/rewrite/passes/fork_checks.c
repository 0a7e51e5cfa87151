/* A forked child must take a slot of the profile for itself before it counts. So a copy checks for
 * a fork wherever control comes to it from code without such checks: at a patched entry, and after
 * a call whose callee is such code or may jump to it. */
#include "rewrite/passes/passes.h"

/* `may_fork` says for each function whether it may return from code without checks. */
static bool target_may_fork(const struct plan *plan, const bool *may_fork,
                            const struct block *block)
{
    const struct planned_function *target =
        copy_of(plan, function_of_fragment(plan->binary, block->target_fragment));
    return !target || block_target(block) != planned_address(target) ||
           may_fork[planned_index(plan, target)];
}

static bool leaves_copies(const struct plan *plan, const bool *may_fork, const struct block *block)
{
    return block->exit == EXIT_INDIRECT_JUMP ||
           (block->exit < EXIT_CALL && block_falls(block) && block->next == NO_BLOCK) ||
           (block_jumps(block) && block->taken == NO_BLOCK &&
            target_may_fork(plan, may_fork, block));
}

/* Propagates along tail calls until nothing changes. The caller frees the result. */
static bool *find_forking_functions(const struct plan *plan)
{
    bool *may_fork = ALLOCATE(bool, plan->binary->functions.count);
    u32_vector undecided = {0};
    VECTOR_APPEND(&undecided, plan->copied.items, plan->copied.count);
    for (size_t before = 0; before != undecided.count;) {
        before = undecided.count;
        undecided.count = 0;
        for (size_t i = 0; i < before; i++) {
            uint32_t index = undecided.items[i];
            const struct cfg *cfg = plan->functions[index].cfg;
            visit_blocks(plan->cfgs, cfg);
            bool leaves = false, has_tail_call = false;
            for (const struct block *block = cfg->blocks;
                 block < cfg->blocks + cfg->block_count && !leaves; block++) {
                leaves = leaves_copies(plan, may_fork, block);
                has_tail_call |= block_jumps(block) && block->taken == NO_BLOCK;
            }
            may_fork[index] = leaves;
            if (has_tail_call && !leaves)
                undecided.items[undecided.count++] = index;
        }
    }
    VECTOR_FREE(&undecided);
    return may_fork;
}

struct marker {
    struct plan *plan;
    const bool *may_fork;
};

static void mark_calls(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct marker *m = context;
    struct planned_function *function = &m->plan->functions[m->plan->copied.items[index]];
    visit_blocks(m->plan->cfgs, function->cfg);
    for (uint32_t i = 0; i < function->block_count; i++) {
        const struct block *block = origin_of(function, i);
        if (block_calls(block) &&
            (block->exit != EXIT_CALL || target_may_fork(m->plan, m->may_fork, block)))
            function->blocks[i].marks |= PLAN_CHECK_FORK;
    }
}

void add_fork_checks(struct plan *plan)
{
    bool *may_fork = find_forking_functions(plan);
    parallel_for(plan->copied.count, 256, mark_calls, &(struct marker){plan, may_fork});
    free(may_fork);
    for (size_t i = 0; i < plan->patches.count; i++)
        if (plan->patches.items[i].block == 0)
            plan->functions[plan->patches.items[i].function].checks_fork_on_entry = true;
}
