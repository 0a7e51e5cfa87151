/* Aligns the entries of hot functions and the tops of hot loops. */
#include "rewrite/passes/passes.h"

enum { CACHE_LINE = 64, FUNCTION_ALIGNMENT = 16 };

/* Measured, as multiples of plan->least_saving: how often control has to jump to a function or to a
 * block for its alignment to pay. Runs that fall into a block execute the padding before it. */
enum { LINE_ALIGNED_HEAT = 250, LOOP_HEAT = 25000, JUMPS_PER_FALL = 8 };

static bool deserves_alignment(const struct plan *plan, const struct planned_function *function,
                               uint32_t before, uint32_t block)
{
    const struct plan_block *edges = &function->blocks[before];
    uint64_t fallen = edges->next == block    ? function->counts[before].next
                      : edges->taken == block ? function->counts[before].taken
                                              : 0;
    fallen = MINIMUM(fallen, function->counts[block].count);
    uint64_t jumps = function->counts[block].count - fallen;
    return (double)jumps >= plan->least_saving * LOOP_HEAT && fallen <= jumps / JUMPS_PER_FALL;
}

static void align_function(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    double entries = (double)function->counts[0].count;
    function->fragments->alignment = entries >= plan->least_saving * LINE_ALIGNED_HEAT ? CACHE_LINE
                                     : entries >= plan->least_saving ? FUNCTION_ALIGNMENT
                                                                     : 1;
    for (const struct output_fragment *fragment = function->fragments;
         fragment < function->fragments + function->fragment_count; fragment++)
        for (uint32_t i = 1; fragment->tier != TIER_COLD && i < fragment->block_count; i++)
            if (deserves_alignment(plan, function, fragment->blocks[i - 1], fragment->blocks[i]))
                function->blocks[fragment->blocks[i]].marks |= PLAN_ALIGN;
}

void align_hot_code(struct plan *plan)
{
    parallel_for(plan->copied.count, 256, align_function, plan);
}
