/* Indirect-call promotion: a guard compares the destination of an indirect call or jump with those
 * that it nearly always has. On a match the call is direct, skips the jump at the patched entry,
 * and may be inlined. A library's call to itself through the PLT is promoted in the same way,
 * because another module may interpose the callee. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/calls.h"
#include "rewrite/plan/promotion.h"

enum { GUARD_SIZE = 24 };

/* In taken branches: what a match saves by being direct, and by avoiding the original entry. */
static const double DIRECT_SAVING = 0.5, PATCH_SAVING = 1.5;

/* One indirect call or jump. A candidate's item is its function's index. */
struct call_site_choice {
    const struct plan *plan;
    const struct block *block;
    struct promotion_site site;
    uint64_t got_entry;
};

/* A promoted jump saves the indirect one, where a promoted call still makes a call. */
static void consider_target(struct call_site_choice *c, uint64_t address, uint64_t count)
{
    struct call_target target = call_target_at(c->plan, c->block, address, count);
    note_target(&c->site, count);
    if (!target.function)
        return;
    double saving = DIRECT_SAVING + (target.function->is_in_vtables ? 0 : PATCH_SAVING) +
                    (target.body ? target.body->saving : 0) + !c->site.is_call;
    add_candidate(&c->site, (struct promotion_candidate){count, saving, GUARD_SIZE,
                                                         planned_index(c->plan, target.function)});
}

static void consider_profiled_targets(struct call_site_choice *c)
{
    struct edge_range range = edges_of_block(c->plan->profile, c->block);
    for (const struct edge *edge = range.first; edge < range.end; edge++)
        if (edge->kind != EDGE_RETURN)
            consider_target(c, edge->to, (uint64_t)edge->count);
}

static void plan_call(const struct call_site_choice *c, struct planned_function *function,
                      uint32_t block, unsigned count, struct arena *arena)
{
    struct call_target targets[PROMOTION_LIMIT];
    uint64_t left = c->site.runs;
    for (unsigned i = 0; i < count; i++) {
        const struct promotion_candidate *candidate = &c->site.candidates[i];
        targets[i] =
            call_target_at(c->plan, c->block, planned_address(&c->plan->functions[candidate->item]),
                           candidate->count);
        targets[i].is_dominant = c->site.is_call && is_dominant(candidate->count, left);
        left -= MINIMUM(left, candidate->count);
    }
    set_planned_call(function, block, &(struct planned_call){targets, (uint8_t)count, c->got_entry},
                     arena);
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

static void consider_own_definition(struct call_site_choice *c,
                                    const struct planned_function *function, uint32_t index)
{
    const struct plan *plan = c->plan;
    const struct binary *binary = plan->binary;
    if (!binary->arch->calls_through_got || plan->settings->keeps_vtables_and_plt)
        return;
    c->got_entry = plt_got_entry_at(binary, block_target(c->block));
    uint64_t address = c->got_entry ? own_definition(binary, c->got_entry) : 0;
    const struct planned_function *callee = call_target_at(plan, c->block, address, 0).function;
    if (callee && !plan->cfgs->flags_at_entry[callee->cfg->function->fragments[0]] &&
        !reads_flags_after(function, index))
        consider_target(c, address,
                        MINIMUM(c->site.runs, representative(plan, callee)->counts[0].entries));
}

static void promote_in_function(void *context, size_t index, unsigned worker)
{
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    for (uint32_t i = 0; i < function->cfg->block_count; i++) {
        const struct block *block = &function->cfg->blocks[i];
        bool is_indirect = block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_INDIRECT_JUMP;
        if ((!is_indirect && block->exit != EXIT_CALL) || !is_call_candidate(plan, function, i))
            continue;
        struct call_site_choice c = {
            plan, block,
            .site = {.runs = function->counts[i].count, .is_call = block_calls(block)}};
        if (is_indirect)
            consider_profiled_targets(&c);
        else
            consider_own_definition(&c, function, i);
        unsigned count = choose_promotions(plan, &c.site);
        if (count > 0 && (!is_indirect || may_guard(plan, function, i)))
            plan_call(&c, function, i, count, &plan->arenas[worker]);
    }
}

void promote_indirect_calls(struct plan *plan)
{
    if (!plan->settings->keeps_calls)
        parallel_for(plan->copied.count, 128, promote_in_function, plan);
}
