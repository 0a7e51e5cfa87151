/* Indirect-call promotion: a guard compares the destination of an indirect call or jump with those
 * that it nearly always has. On a match the call is direct, skips the jump at the patched entry,
 * and may be inlined. A library's call to itself through the PLT is promoted in the same way,
 * because another module may interpose the callee. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/calls.h"

enum { GUARD_SIZE = 24 };

/* In taken branches: what a match saves by being direct, and by avoiding the original entry. */
static const double DIRECT_SAVING = 0.5, PATCH_SAVING = 1.5;

static void find_likeliest_targets(const struct plan *plan, const struct block *block,
                                   struct planned_call *call)
{
    struct edge_range range = edges_of_block(plan->profile, block);
    struct call_target *best = call->targets;
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        struct call_target target =
            edge->kind == EDGE_RETURN
                ? (struct call_target){0}
                : call_target_at(plan, block, edge->to, (uint64_t)edge->count);
        if (target.count > best[1].count)
            best[1] = target.count > best[0].count ? best[0] : target;
        if (target.count > best[0].count)
            best[0] = target;
    }
}

static double saving_of_hit(const struct call_target *target)
{
    return DIRECT_SAVING + (target->function->is_in_vtables ? 0 : PATCH_SAVING) +
           (target->body ? target->body->saving : 0);
}

/* A call that fails a guard takes a branch to the next guard, and a jump back. */
static void choose_targets(const struct plan *plan, const struct block *block, uint64_t count,
                           struct planned_call *call)
{
    double saving = 0, best = 0, missed = (double)count;
    uint32_t size = 0;
    for (uint8_t i = 0; i < PROMOTION_LIMIT && call->targets[i].function; i++) {
        const struct call_target *target = &call->targets[i];
        missed = MAXIMUM(missed - (double)target->count, 0);
        saving +=
            (double)target->count * saving_of_hit(target) - missed * (!block_calls(block) ? 0.5
                                                                      : i == 0            ? 2
                                                                                          : 1);
        size += GUARD_SIZE;
        if ((saving > best || plan->settings->shuffle_seed) && is_worth_size(plan, saving, size)) {
            best = saving;
            call->count = i + 1;
        }
    }
}

static bool passes_flags(const struct plan *plan, const struct block *block)
{
    struct edge_range range = edges_of_block(plan->profile, block);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        uint32_t index = edge->kind == EDGE_RETURN ? NO_INDEX : fragment_at(plan->binary, edge->to);
        const struct fragment *target =
            index == NO_INDEX ? NULL : &plan->binary->fragments.items[index];
        if (target && target->reason != REASON_PLT &&
            (plan->cfgs->flags_at_entry[index] || target->address != edge->to))
            return true;
    }
    return false;
}

static bool reads_flags_after(const struct planned_function *function, uint32_t block)
{
    return origin_of(function, function->blocks[block].next)->flags_live != 0;
}

/* A guard destroys the flags, and may use the word below the stack pointer. A jump that may stay in
 * its function could need both. */
static bool may_guard(const struct plan *plan, const struct planned_function *function,
                      uint32_t index)
{
    const struct cfg *cfg = function->cfg;
    const struct block *block = &cfg->blocks[index];
    if (!plan->binary->arch->can_promote || passes_flags(plan, block) ||
        !plan->binary->arch->can_promote(block_terminator(cfg, block)))
        return false;
    if (block->exit == EXIT_INDIRECT_CALL)
        return !reads_flags_after(function, index);
    for (uint32_t i = 0; i < cfg->block_count; i++)
        if (cfg->blocks[i].traits & BLOCK_ADDRESS_TAKEN)
            return false;
    return !cfg->is_opaque;
}

/* The function of this image that the loader puts in a GOT entry, unless another module interposes
 * it.
 */
static uint64_t own_definition(const struct binary *binary, uint64_t address)
{
    const struct relocation *relocation = find_relocation(&binary->relocations, address);
    if (!relocation || relocation->kind != RELOCATION_SYMBOL)
        return 0;
    const Elf64_Sym *symbol = &binary->image.dynsym.symbols[relocation->symbol];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
               ? symbol->st_value
               : 0;
}

static void promote_plt_call(const struct plan *plan, const struct planned_function *function,
                             uint32_t index, struct planned_call *call)
{
    const struct binary *binary = plan->binary;
    const struct block *block = &function->cfg->blocks[index];
    if (!binary->arch->calls_through_got || plan->settings->keeps_vtables_and_plt)
        return;
    call->got_entry = plt_got_entry_at(binary, block_target(block));
    uint64_t callee = call->got_entry ? own_definition(binary, call->got_entry) : 0;
    uint64_t count = function->counts[index].count;
    struct call_target *target = call->targets;
    *target = call_target_at(plan, block, callee, count);
    if (!target->function ||
        plan->cfgs->flags_at_entry[target->function->cfg->function->fragments[0]] ||
        reads_flags_after(function, index))
        return;
    target->count = MINIMUM(count, representative(plan, target->function)->counts[0].entries);
    choose_targets(plan, block, count, call);
}

static void promote_in_function(void *context, size_t index, unsigned worker)
{
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    for (uint32_t i = 0; i < function->cfg->block_count; i++) {
        const struct block *block = &function->cfg->blocks[i];
        struct planned_call call = {0};
        if (!is_call_candidate(plan, function, i))
            continue;
        if (block->exit == EXIT_CALL) {
            promote_plt_call(plan, function, i, &call);
        } else if (block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_INDIRECT_JUMP) {
            find_likeliest_targets(plan, block, &call);
            choose_targets(plan, block, function->counts[i].count, &call);
            if (call.count && !may_guard(plan, function, i))
                continue;
        }
        if (call.count)
            set_planned_call(function, i, &call, &plan->arenas[worker]);
    }
}

void promote_indirect_calls(struct plan *plan)
{
    if (!plan->settings->keeps_calls)
        parallel_for(plan->copied.count, 128, promote_in_function, plan);
}
