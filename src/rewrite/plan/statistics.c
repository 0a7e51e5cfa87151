#include "rewrite/plan/statistics.h"

#include "rewrite/plan/calls.h"
#include "rewrite/plan/cases.h"

enum { GUARD_INSTRUCTIONS = 2 };

void count_jump(struct statistics *sum, uint64_t count)
{
    sum->counts[STAT_UNCONDITIONAL] += count;
    sum->counts[STAT_TAKEN] += count;
}

static void count_branch(struct statistics *sum, bool is_forward, uint64_t executed, uint64_t taken)
{
    sum->counts[is_forward ? STAT_FORWARD : STAT_BACKWARD] += executed;
    sum->counts[is_forward ? STAT_FORWARD_TAKEN : STAT_BACKWARD_TAKEN] += taken;
    sum->counts[STAT_TAKEN] += taken;
}

static bool is_tail_call(const struct block *block)
{
    return block_jumps(block) && block->taken == NO_BLOCK;
}

/* What no layout changes. */
static void count_block(const struct binary *binary, const struct block *block,
                        const struct block_counts *runs, bool bypasses_plt, struct statistics *sum)
{
    uint64_t *counts = sum->counts;
    counts[STAT_INSTRUCTIONS] += runs->count * block->insn_count;
    counts[STAT_TABLE_JUMPS] += block->exit == EXIT_TABLE ? runs->count : 0;
    uint64_t calls = block->exit == EXIT_BRANCH ? runs->taken : runs->count;
    bool is_direct = block->exit == EXIT_CALL || is_tail_call(block);
    if (is_direct || block->exit == EXIT_INDIRECT_CALL)
        counts[STAT_CALLS] += calls;
    if (block->exit == EXIT_INDIRECT_CALL)
        counts[STAT_INDIRECT_CALLS] += calls;
    if (is_direct && !bypasses_plt &&
        (block->target_fragment == NO_INDEX
             ? plt_got_entry_at(binary, block_target(block)) != 0
             : binary->fragments.items[block->target_fragment].reason == REASON_PLT)) {
        counts[STAT_PLT_CALLS] += calls;
        counts[STAT_INSTRUCTIONS] += calls;
    }
}

void count_original(const struct binary *binary, const struct cfg *cfg,
                    const struct block_counts *counts, struct statistics *sum)
{
    for (const struct block *block = cfg->blocks; block < cfg->blocks + cfg->block_count;
         block++, counts++) {
        if (counts->count == 0)
            continue;
        count_block(binary, block, counts, false, sum);
        if (block->exit == EXIT_BRANCH)
            count_branch(sum, block->target_distance >= 0, counts->count,
                         is_tail_call(block) ? 0 : counts->taken);
        else if (block->exit == EXIT_JUMP && !is_tail_call(block))
            count_jump(sum, counts->count);
    }
}

/* The branches of inlined code are counted with the callee's own copy. */
static void count_planned_call(const struct block *block, const struct planned_call *call,
                               uint64_t left, struct statistics *sum)
{
    uint64_t *counts = sum->counts, jumps = 0;
    bool is_call = block_calls(block);
    unsigned in_line = next_dominant_target(call, 0);
    for (unsigned i = 0; i < call->count; i++) {
        const struct call_target *target = &call->targets[i];
        uint64_t hits = MINIMUM(target->count, left);
        if (call_is_promoted(call, block)) {
            count_branch(sum, true, left, !is_call ? 0 : target->is_dominant ? left - hits : hits);
            counts[STAT_INSTRUCTIONS] += left * GUARD_INSTRUCTIONS - (is_call ? 0 : hits);
            counts[STAT_INDIRECT_CALLS] -= block->exit == EXIT_INDIRECT_CALL ? hits : 0;
        }
        if (target->body) {
            uint64_t saved_calls = (uint64_t)((double)hits * (1 - target->body->calls));
            counts[STAT_CALLS] -= saved_calls;
            counts[STAT_INSTRUCTIONS] -= 2 * saved_calls;
        }
        if (i != in_line)
            jumps += is_call ? hits : 0;
        else if (target->body)
            jumps += (uint64_t)((double)hits * target->body->jumps);
        left -= hits;
    }
    jumps += in_line < call->count ? left : 0;
    count_jump(sum, jumps);
    counts[STAT_INSTRUCTIONS] += jumps;
}

/* A match saves the jump, and most often a load too. */
static void count_promoted_cases(const struct planned_switch *planned, unsigned falling,
                                 uint64_t left, struct statistics *sum)
{
    for (unsigned i = 0; i < planned->count; i++) {
        uint64_t hits = MINIMUM(planned->cases[i].count, left);
        count_branch(sum, true, left, i == falling ? left - hits : hits);
        sum->counts[STAT_INSTRUCTIONS] += (left - hits) * GUARD_INSTRUCTIONS;
        sum->counts[STAT_TABLE_JUMPS] -= hits;
        left -= hits;
    }
}

static void count_plan_block(const struct placed *placed, const struct output_fragment *fragment,
                             uint32_t position, struct statistics *sum)
{
    const struct plan *plan = placed->plan;
    const struct planned_function *function = fragment->function;
    uint32_t index = fragment->blocks[position];
    const struct block *block = origin_of(function, index);
    const struct block_counts *counts = &function->counts[index];
    struct exit_plan exit = plan_exit(plan, fragment, position);
    count_block(plan->binary, block, counts, function->blocks[index].marks & PLAN_THROUGH_GOT, sum);
    if (planned_call_of(function, index))
        count_planned_call(block, planned_call_of(function, index), counts->count, sum);
    const struct planned_switch *cases = planned_switch_of(function, index);
    if (cases)
        count_promoted_cases(cases, falling_case(cases, fragment, position), counts->count, sum);
    if (block->exit == EXIT_BRANCH) {
        uint64_t target = edge_destination(placed, function, index, !exit.is_inverted);
        count_branch(sum, target > copy_address(placed, function, index), counts->count,
                     exit.is_inverted      ? counts->next
                     : is_tail_call(block) ? 0
                                           : counts->taken);
    }
    if (block->exit == EXIT_JUMP)
        sum->counts[STAT_INSTRUCTIONS] -= counts->count;
    uint64_t jumps = !exit.needs_jump           ? 0
                     : block->exit == EXIT_JUMP ? counts->count
                     : exit.jump_is_taken_edge  ? counts->taken
                                                : counts->next;
    sum->counts[STAT_INSTRUCTIONS] += jumps;
    if (!exit.jump_is_taken_edge || !is_tail_call(block))
        count_jump(sum, jumps);
}

void count_copy(const struct placed *placed, const struct planned_function *function,
                struct statistics *sum)
{
    for (const struct output_fragment *fragment = function->fragments;
         fragment < function->fragments + function->fragment_count; fragment++) {
        for (uint32_t i = 0; i < fragment->block_count; i++)
            if (function->counts[fragment->blocks[i]].count > 0)
                count_plan_block(placed, fragment, i, sum);
        count_jump(sum, placed_fragment(placed, fragment)->detours);
        sum->counts[STAT_INSTRUCTIONS] += placed_fragment(placed, fragment)->detours;
    }
}

uint64_t count_label_jumps(const struct binary *binary, const struct edge_profile *profile,
                           const struct cfg *cfg, const struct block *block)
{
    uint64_t count = 0;
    struct edge_range range = edges_of_block(profile, block);
    for (const struct edge *edge = range.first; edge < range.end; edge++)
        if (function_at(binary, edge->to) == cfg->function && edge->to != cfg->parts[0]->address)
            count += (uint64_t)edge->count;
    return count;
}

void count_mix(const struct counts *counts, uint32_t function, struct instruction_mix *mix)
{
    const struct binary *binary = counts->cfgs->binary;
    const struct cfg *cfg = counts->cfgs->of_function[function];
    for (uint32_t i = 0; i < cfg->block_count; i++) {
        const struct block *block = &cfg->blocks[i];
        uint64_t count = counts->of_function[function][i].count;
        if (count == 0)
            continue;
        struct insn insn;
        for (struct code code = block_code(cfg, block); code.size;
             code = code_from(code, insn.size)) {
            binary->arch->decode(code, &insn);
            unsigned use = binary->arch->memory_use(code);
            mix->loads += use & MEMORY_LOADS ? count : 0;
            mix->stores += use & MEMORY_STORES ? count : 0;
        }
        if (block->exit == EXIT_INDIRECT_JUMP) {
            uint64_t to_labels = count_label_jumps(binary, counts->profile, cfg, block);
            mix->label_jumps += to_labels;
            mix->indirect_tail_calls += count - MINIMUM(to_labels, count);
        }
    }
}
