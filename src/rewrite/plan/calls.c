#include "rewrite/plan/calls.h"

void set_planned_call(struct planned_function *function, uint32_t block,
                      const struct planned_call *call, struct arena *arena)
{
    if (!function->calls)
        function->calls =
            ARENA_ARRAY(arena, const struct planned_call *, function->cfg->block_count);
    struct planned_call *kept = arena_copy(arena, call, 1, sizeof *call);
    kept->targets = arena_copy(arena, call->targets, call->count, sizeof *call->targets);
    function->calls[block] = kept;
}

bool is_worth_size(const struct plan *plan, double saving, uint32_t size)
{
    return plan->settings->shuffle_seed || saving >= plan->least_saving * size;
}

bool is_call_candidate(const struct plan *plan, const struct planned_function *function,
                       uint32_t block)
{
    uint64_t count = function->counts[block].count;
    uint32_t next = function->blocks[block].next;
    /* longjmp may return to a marker behind the call, and an inlined or promoted call has several
     * return points. */
    if (block_calls(origin_of(function, block)) &&
        (next == NO_BLOCK || (origin_of(function, next)->traits & BLOCK_HAS_MARKER)))
        return false;
    return count > 0 && is_worth_size(plan, (double)count, 1);
}

struct call_target call_target_at(const struct plan *plan, const struct block *block,
                                  uint64_t address, uint64_t count)
{
    const struct function *function = function_at(plan->binary, address);
    const struct planned_function *copied = copy_of(plan, function);
    if (!copied || address != function_address(plan->binary, function))
        return (struct call_target){0};
    const struct inline_body *body = block_calls(block) ? copied->inline_body : NULL;
    bool inlines = body && is_worth_size(plan, (double)count * body->saving, body->size);
    return (struct call_target){planned(plan, function), inlines ? body : NULL, count, true};
}
