#include "rewrite/statistics.h"

#include "rewrite/flow.h"
#include "rewrite/lower.h"
#include "rewrite/shortcuts.h"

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
static void count_block(const struct program *program, const struct block *block,
                        const struct flow *flow, bool skips_stub, struct statistics *sum)
{
    uint64_t *counts = sum->counts;
    counts[STAT_INSTRUCTIONS] += flow->count * block->insn_count;
    counts[STAT_TABLE_JUMPS] += block->exit == EXIT_TABLE ? flow->count : 0;
    uint64_t calls = block->exit == EXIT_BRANCH ? flow->taken : flow->count;
    bool is_direct = block->exit == EXIT_CALL || is_tail_call(block);
    if (is_direct || block->exit == EXIT_INDIRECT_CALL)
        counts[STAT_CALLS] += calls;
    if (block->exit == EXIT_INDIRECT_CALL)
        counts[STAT_INDIRECT_CALLS] += calls;
    if (is_direct && !skips_stub &&
        (block->target_fragment == NO_INDEX
             ? stub_slot_at(program, block_target(block)) != 0
             : program->fragments.items[block->target_fragment].reason == REASON_STUB)) {
        counts[STAT_PLT_CALLS] += calls;
        counts[STAT_INSTRUCTIONS] += calls;
    }
}

void count_original(const struct program *program, const struct function *function,
                    struct statistics *sum)
{
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        const struct block *block = &function->graph->blocks[i];
        const struct flow *flow = &function->flow[i];
        if (flow->count == 0)
            continue;
        count_block(program, block, flow, false, sum);
        if (block->exit == EXIT_BRANCH)
            count_branch(sum, block->target_distance >= 0, flow->count,
                         is_tail_call(block) ? 0 : flow->taken);
        else if (block->exit == EXIT_JUMP && !is_tail_call(block))
            count_jump(sum, flow->count);
    }
}

/* The branches of inlined code are counted with the callee's own copy. */
static void count_shortcut(const struct block *block, const struct flow *flow,
                           struct statistics *sum)
{
    enum { GUESS_INSTRUCTIONS = 2 };
    uint64_t *counts = sum->counts, left = flow->count;
    bool is_call = block_calls(block);
    for (unsigned i = 0; i < flow->shortcut->count; i++) {
        const struct shortcut_target *target = &flow->shortcut->targets[i];
        uint64_t hits = MINIMUM(target->count, left), jumps = 0;
        if (shortcut_guesses(flow->shortcut, block)) {
            count_branch(sum, true, left, is_call ? left - hits : 0);
            counts[STAT_INSTRUCTIONS] += left * GUESS_INSTRUCTIONS - (is_call ? 0 : hits);
            counts[STAT_INDIRECT_CALLS] -= block->exit == EXIT_INDIRECT_CALL ? hits : 0;
            jumps = is_call && i == 0 ? left - hits : 0;
        }
        if (target->body) {
            uint64_t saved_calls = (uint64_t)((double)hits * (1 - target->body->calls));
            counts[STAT_CALLS] -= saved_calls;
            counts[STAT_INSTRUCTIONS] -= 2 * saved_calls;
            jumps += i == 0 ? (uint64_t)((double)hits * target->body->jumps) : 0;
        }
        count_jump(sum, jumps);
        counts[STAT_INSTRUCTIONS] += jumps;
        left -= hits;
    }
}

static void count_placement(const struct rewrite *rw, const struct piece *piece, uint32_t place,
                            const struct flow *flow, struct statistics *sum)
{
    const struct program *program = &rw->program;
    const struct function *function = piece->function;
    uint32_t index = piece->placements[place].block;
    const struct block *block = &function->graph->blocks[index];
    struct exit_plan plan = plan_exit(program, piece, place);
    count_block(program, block, flow,
                block->exit != EXIT_BRANCH && bypassed_slot(rw, piece, block) != 0, sum);
    if (flow->shortcut)
        count_shortcut(block, flow, sum);
    if (block->exit == EXIT_BRANCH) {
        uint64_t target = edge_destination(program, function, block, !plan.is_inverted);
        count_branch(sum, target > copy_address(function->copy, index), flow->count,
                     plan.is_inverted      ? flow->next
                     : is_tail_call(block) ? 0
                                           : flow->taken);
    }
    if (block->exit == EXIT_JUMP && !rw->keeps_lines)
        sum->counts[STAT_INSTRUCTIONS] -= flow->count;
    uint64_t jumps = !plan.needs_jump           ? 0
                     : block->exit == EXIT_JUMP ? flow->count
                     : plan.jump_is_taken_edge  ? flow->taken
                                                : flow->next;
    if (block->exit != EXIT_JUMP || !rw->keeps_lines)
        sum->counts[STAT_INSTRUCTIONS] += jumps;
    if (!plan.jump_is_taken_edge || !is_tail_call(block))
        count_jump(sum, jumps);
}

static struct flow scaled_flow(const struct flow *flow, uint64_t count)
{
    double share = (double)count / (double)MAXIMUM(flow->count, 1);
    return count == flow->count
               ? *flow
               : (struct flow){count, (uint64_t)(share * (double)flow->next),
                               (uint64_t)(share * (double)flow->taken), .shortcut = flow->shortcut};
}

/* A repeat takes over the runs that fall into it, and the block's own place keeps the rest. */
static void count_piece(const struct rewrite *rw, const struct piece *piece, uint64_t *repeated,
                        struct statistics *sum)
{
    const struct function *function = piece->function;
    struct flow before = {0};
    for (uint32_t place = 0; place < piece->placement_count; place++) {
        uint32_t index = piece->placements[place].block;
        struct flow flow = function->flow[index];
        if (piece->placements[place].marks & PLACE_REPEAT) {
            bool is_next =
                function->graph->blocks[piece->placements[place - 1].block].next == index;
            flow = scaled_flow(&flow, is_next ? before.next : before.taken);
            repeated[index] += flow.count;
            count_placement(rw, piece, place, &flow, sum);
        }
        before = flow;
    }
    for (uint32_t place = 0; place < piece->placement_count; place++) {
        uint32_t index = piece->placements[place].block;
        const struct flow *flow = &function->flow[index];
        if (flow->count > repeated[index] && !(piece->placements[place].marks & PLACE_REPEAT)) {
            struct flow rest = scaled_flow(flow, flow->count - repeated[index]);
            count_placement(rw, piece, place, &rest, sum);
        }
    }
}

void count_copy(const struct rewrite *rw, const struct function *function, struct statistics *sum)
{
    uint64_t *repeated = ALLOCATE(uint64_t, function->graph->block_count);
    for (uint32_t i = 0; i < function->copy->piece_count; i++)
        count_piece(rw, &function->copy->pieces[i], repeated, sum);
    free(repeated);
    for (uint32_t i = 0; i < function->copy->piece_count; i++) {
        count_jump(sum, function->copy->pieces[i].detours);
        sum->counts[STAT_INSTRUCTIONS] += function->copy->pieces[i].detours;
    }
}

void count_outcome(const struct rewrite *rw, const struct function *function,
                   struct statistics *sum)
{
    struct statistics copy = {0}, original = {0};
    float share = function->bypassing_share;
    count_copy(rw, function, &copy);
    if (share > 0)
        count_original(&rw->program, function, &original);
    for (enum statistic i = 0; i < STAT_COUNT; i++)
        sum->counts[i] += copy.counts[i] - scaled_count(copy.counts[i], share) +
                          scaled_count(original.counts[i], share);
}

uint64_t count_label_jumps(const struct program *program, const struct function *function,
                           const struct block *block)
{
    uint64_t count = 0;
    struct edge_range range = edges_of_block(program, block);
    for (const struct edge *edge = range.first; edge < range.end; edge++)
        if (function_at(program, edge->to) == function &&
            edge->to != function_address(program, function))
            count += (uint64_t)edge->count;
    return count;
}

void count_mix(const struct program *program, const struct function *function,
               struct instruction_mix *mix)
{
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        const struct block *block = &function->graph->blocks[i];
        uint64_t count = function->flow[i].count;
        if (count == 0)
            continue;
        struct insn insn;
        for (struct code code = block_code(program, function, block); code.size;
             code = code_from(code, insn.size)) {
            program->arch->decode(code, &insn);
            unsigned use = program->arch->memory_use(code);
            mix->loads += use & MEMORY_LOADS ? count : 0;
            mix->stores += use & MEMORY_STORES ? count : 0;
        }
        if (block->exit == EXIT_INDIRECT_JUMP) {
            uint64_t to_labels = count_label_jumps(program, function, block);
            mix->label_jumps += to_labels;
            mix->indirect_tail_calls += count - MINIMUM(to_labels, count);
        }
    }
}
