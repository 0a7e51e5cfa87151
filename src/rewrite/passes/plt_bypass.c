/* Makes hot calls and tail calls go through the GOT entry instead of the PLT entry, as -fno-plt
 * does. Lazy binding still works, because the GOT entry leads to the resolver until it is bound. */
#include "rewrite/passes/passes.h"

static bool goes_to_plt(const struct binary *binary, const struct block *block)
{
    bool is_call =
        block->exit == EXIT_CALL || (block->exit == EXIT_JUMP && block->taken == NO_BLOCK);
    return is_call &&
           (block->target_fragment == NO_INDEX ||
            binary->fragments.items[block->target_fragment].reason == REASON_PLT) &&
           plt_got_entry_at(binary, block_target(block));
}

static void mark_fragment(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct plan *plan = context;
    const struct output_fragment *fragment = plan->fragments.items[index];
    for (uint32_t i = 0; fragment->tier != TIER_COLD && i < fragment->block_count; i++)
        if (goes_to_plt(plan->binary, origin_of(fragment->function, fragment->blocks[i])))
            fragment->function->blocks[fragment->blocks[i]].marks |= PLAN_THROUGH_GOT;
}

void bypass_plt(struct plan *plan)
{
    if (plan->binary->arch->calls_through_got && !plan->settings->keeps_vtables_and_plt)
        parallel_for(plan->fragments.count, 256, mark_fragment, plan);
}
