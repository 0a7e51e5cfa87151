/* Gives each part of each function one output fragment, with all its blocks in their original
 * order.
 */
#include "rewrite/passes/passes.h"

void keep_original_order(struct plan *plan)
{
    uint32_t longest = 0;
    for (size_t i = 0; i < plan->copied.count; i++)
        longest = MAXIMUM(longest, plan->functions[plan->copied.items[i]].block_count);
    uint32_t *ascending = ARENA_ARRAY(plan->arenas, uint32_t, longest);
    for (uint32_t i = 0; i < longest; i++)
        ascending[i] = i;
    for (size_t i = 0; i < plan->copied.count; i++) {
        struct planned_function *function = &plan->functions[plan->copied.items[i]];
        visit_blocks(plan->cfgs, function->cfg);
        uint32_t first_cold = function->cfg->first_cold_block;
        function->fragments =
            ARENA_ARRAY(plan->arenas, struct output_fragment, part_count(function->cfg->function));
        add_fragment(function, ascending, first_cold, 0, TIER_HOT);
        if (first_cold < function->block_count)
            add_fragment(function, ascending + first_cold, function->block_count - first_cold, 1,
                         TIER_COLD);
    }
    list_fragments(plan);
}
