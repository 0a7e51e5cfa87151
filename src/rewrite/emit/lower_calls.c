/* The ops of inlined and promoted calls. The labels of a call site are: the return point; then, for
 * each target, one for each inlined step or for its call, and one for a failed guard. */
#include "rewrite/emit/lower.h"
#include "rewrite/plan/calls.h"

struct site {
    struct lowering *l;
    const struct block *block;
    const struct planned_call *call;
    struct code transfer;
    uint32_t after; /* the label of the return point */
};

static struct site site_of(struct lowering *l, uint32_t block, uint32_t first_label)
{
    const struct block *site = origin_of(l->function, block);
    return (struct site){l, site, l->function->calls[l->function->blocks[block].origin],
                         block_terminator(l->cfg, site), first_label};
}

static uint32_t step_label(const struct site *s, unsigned target, uint8_t step)
{
    uint32_t label = s->after + 1;
    for (unsigned i = 0; i < target; i++)
        label += 1U + (s->call->targets[i].body ? s->call->targets[i].body->count : 1);
    return step == STEP_RETURNS ? s->after : label + step;
}

static uint32_t failed_guard_label(const struct site *s, unsigned target)
{
    return step_label(s, target + 1, 0) - 1;
}

static uint64_t target_address(const struct site *s, const struct call_target *target)
{
    const struct cfg *cfg = target->function->cfg;
    return s->l->has_addresses ? entry_destination(&s->l->e->placed, cfg->function->fragments[0],
                                                   cfg->parts[0]->address)
                               : cfg->parts[0]->address;
}

static void return_to_site(const struct site *s)
{
    s->l->return_to = 0;
    add_inserted(s->l, OP_JUMP, block_end(s->block), 0, 0)->label = s->after;
}

/* A call that pushes the return address of the site. */
static void add_site_call(const struct site *s, uint64_t origin, uint64_t destination)
{
    s->l->return_to = block_end(s->block);
    add_inserted(s->l, OP_CALL, origin, destination, 0)->form = s->l->binary->arch->outward_form;
}

static uint64_t step_destination(const struct placed *placed, const struct planned_function *callee,
                                 const struct step *step)
{
    if (step->callee_block == NO_BLOCK)
        return edge_destination(placed, callee, step->block, step->calls_taken_edge);
    return is_copied(callee, step->callee_block) ? copy_address(placed, callee, step->callee_block)
                                                 : callee->cfg->blocks[step->callee_block].address;
}

/* Returns the step that control goes on to without a branch of the block's own. */
static uint8_t lower_step(const struct site *s, unsigned target,
                          const struct planned_function *callee, const struct step *step,
                          uint8_t following)
{
    struct lowering *l = s->l;
    const struct block *block = &callee->cfg->blocks[step->block];
    if (step->is_call) {
        add_site_call(s, step->calls_taken_edge ? block_target(block) : block_end(block),
                      l->has_addresses ? step_destination(&l->e->placed, callee, step) : 0);
        return STEP_RETURNS;
    }
    l->return_to = block_end(s->block);
    struct code code = block_code(callee->cfg, block);
    uint32_t last = block->exit == EXIT_FALL ? block->size : block->size - block->last_size;
    add_instructions(l, callee->cfg, block, 0, last);
    if (block->exit != EXIT_BRANCH)
        return block->exit == EXIT_JUMP ? step->taken : step->next;
    bool is_inverted = step->taken == following;
    struct op *branch = add_op(l, OP_BRANCH, code_from(code, last));
    branch->options = is_inverted ? OPTION_INVERTED : 0;
    branch->label = step_label(s, target, is_inverted ? step->next : step->taken);
    return is_inverted ? step->taken : step->next;
}

static uint64_t step_origin(const struct planned_function *callee, const struct step *step)
{
    const struct block *block = &callee->cfg->blocks[step->block];
    return !step->is_call           ? block->address
           : step->calls_taken_edge ? block_target(block)
                                    : block_end(block);
}

/* With `is_in_line`, the last of the steps is followed by the return point. */
static void lower_steps(const struct site *s, unsigned target, uint8_t start, uint8_t end,
                        bool is_in_line)
{
    struct lowering *l = s->l;
    const struct inline_body *body = s->call->targets[target].body;
    const struct planned_function *callee =
        representative(l->plan, s->call->targets[target].function);
    size_t first_op = l->ops.count;
    for (uint8_t i = start; i < end; i++) {
        place_label(l, step_label(s, target, i));
        uint8_t following = i + 1 < end ? i + 1 : is_in_line ? STEP_RETURNS : BODY_STEP_LIMIT;
        uint8_t onward = lower_step(s, target, callee, &body->steps[i], following);
        /* The address map needs an instruction that stands for the call. */
        if (i == 0 && onward == STEP_RETURNS && l->ops.count == first_op)
            add_inserted(l, OP_NOP, callee->cfg->blocks[0].address, 0, 0);
        if (onward == STEP_RETURNS && following != STEP_RETURNS)
            return_to_site(s);
        else if (onward != following)
            add_inserted(l, OP_JUMP, step_origin(callee, &body->steps[onward]), 0, 0)->label =
                step_label(s, target, onward);
    }
    l->return_to = 0;
}

static struct op *add_promotion_guard(const struct site *s, unsigned index)
{
    const struct binary *binary = s->l->binary;
    const struct call_target *target = &s->call->targets[index];
    struct op *guard = add_op(s->l, OP_PROMOTION_GUARD, s->transfer);
    guard->expected = target->function->is_in_vtables ? target_address(s, target)
                                                      : planned_address(target->function);
    guard->value = s->call->got_entry ? (uint32_t)(s->call->got_entry - guard->origin) : 0;
    guard->options = has_low_fixed_addresses(binary) ? 0 : OPTION_RELATIVE;
    return guard;
}

static void lower_match(const struct site *s, unsigned index, bool is_in_line)
{
    const struct call_target *target = &s->call->targets[index];
    if (target->body) {
        lower_steps(s, index, 0, is_in_line ? target->body->path_length : target->body->count,
                    is_in_line);
        return;
    }
    place_label(s->l, step_label(s, index, 0));
    add_site_call(s, planned_address(target->function), target_address(s, target));
    s->l->return_to = 0;
    if (!is_in_line)
        return_to_site(s);
}

static void lower_transfer(const struct site *s)
{
    if (s->call->got_entry)
        add_op(s->l, OP_CALL_GOT, s->transfer)->target = s->call->got_entry;
    else
        add_last_instructions(s->l, s->block, s->block->size - s->block->last_size);
}

/* The guards from `first` up to the next dominant target and that target's code, or else all the
 * rest and the original call. */
static void lower_guards(const struct site *s, unsigned first)
{
    unsigned dominant = next_dominant_target(s->call, first);
    unsigned end = MINIMUM(dominant + 1, s->call->count);
    for (unsigned i = first; i < end; i++) {
        struct op *guard = add_promotion_guard(s, i);
        guard->options |= i == dominant ? OPTION_INVERTED : 0;
        guard->label = i == dominant ? failed_guard_label(s, i) : step_label(s, i, 0);
    }
    if (dominant < s->call->count) {
        lower_match(s, dominant, first == 0);
        return;
    }
    lower_transfer(s);
    if (first > 0)
        return_to_site(s);
}

static void lower_promoted_jump(const struct site *s)
{
    for (unsigned i = 0; i < s->call->count; i++) {
        struct op *guard = add_promotion_guard(s, i);
        guard->form = s->l->binary->arch->outward_form;
        guard->target = target_address(s, &s->call->targets[i]);
    }
    lower_transfer(s);
}

void lower_planned_call(struct lowering *l, uint32_t block)
{
    struct site s = site_of(l, block, next_label(l));
    if (s.block->exit == EXIT_INDIRECT_JUMP) {
        lower_promoted_jump(&s);
        return;
    }
    reserve_labels(l, step_label(&s, s.call->count, 0) - s.after);
    VECTOR_PUSH(&l->planned_calls, (struct site_labels){block, s.after});
    if (call_is_promoted(s.call, s.block))
        lower_guards(&s, 0);
    else
        lower_match(&s, 0, true);
    place_label(l, s.after);
}

static void lower_out_of_line_call(const struct site *s)
{
    unsigned in_line = next_dominant_target(s->call, 0);
    for (unsigned i = 0; i < s->call->count; i++) {
        const struct call_target *target = &s->call->targets[i];
        if (!target->is_dominant)
            lower_match(s, i, false);
        if (i == in_line && target->body)
            lower_steps(s, i, target->body->path_length, target->body->count, false);
        if (target->is_dominant && call_is_promoted(s->call, s->block)) {
            place_label(s->l, failed_guard_label(s, i));
            lower_guards(s, i + 1);
        }
    }
}

void lower_out_of_line_calls(struct lowering *l)
{
    for (size_t i = 0; i < l->planned_calls.count; i++) {
        struct site s =
            site_of(l, l->planned_calls.items[i].block, l->planned_calls.items[i].first_label);
        lower_out_of_line_call(&s);
    }
}
