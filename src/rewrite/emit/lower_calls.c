/* The ops of inlined and promoted calls. The labels of a call site are: the return point; then, for
 * each target, one for each inlined step and one for a failed guard. */
#include "rewrite/emit/lower.h"
#include "rewrite/plan/calls.h"

/* An image that ends below this leaves room for copies whose addresses fit an immediate. */
enum { LOW_ADDRESS_LIMIT = 1 << 30 };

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
    return (struct site){l, site, l->function->calls[block], block_terminator(l->cfg, site),
                         first_label};
}

static uint32_t step_label(const struct site *s, unsigned target, uint8_t step)
{
    uint32_t label = s->after + 1;
    for (unsigned i = 0; i < target; i++)
        label += 1U + (s->call->targets[i].body ? s->call->targets[i].body->count : 0);
    return step == STEP_RETURNS ? s->after : label + step;
}

static uint32_t failed_guard_label(const struct site *s, unsigned target)
{
    return step_label(s, target + 1, 0) - 1;
}

static void place_label(struct lowering *l, uint32_t label)
{
    l->op_of_label.items[label] = (uint32_t)l->ops.count;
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

static struct op *add_promotion_guard(const struct site *s, const struct call_target *target)
{
    const struct binary *binary = s->l->binary;
    struct op *guard = add_op(s->l, OP_PROMOTION_GUARD, s->transfer);
    guard->expected = target->function->is_in_vtables ? target_address(s, target)
                                                      : planned_address(target->function);
    guard->options = image_is_relocatable(&binary->image) || binary->image.end > LOW_ADDRESS_LIMIT
                         ? OPTION_RELATIVE
                         : 0;
    guard->value = s->call->got_entry ? (uint32_t)(s->call->got_entry - guard->origin) : 0;
    return guard;
}

static void lower_target(const struct site *s, unsigned index)
{
    const struct call_target *target = &s->call->targets[index];
    if (call_is_promoted(s->call, s->block))
        add_promotion_guard(s, target)->label = failed_guard_label(s, index);
    if (target->body) {
        lower_steps(s, index, 0, index == 0 ? target->body->path_length : target->body->count,
                    index == 0);
        return;
    }
    add_site_call(s, planned_address(target->function), target_address(s, target));
    s->l->return_to = 0;
    if (index > 0)
        return_to_site(s);
}

static void lower_transfer(const struct site *s)
{
    if (s->call->got_entry)
        add_op(s->l, OP_CALL_GOT, s->transfer)->target = s->call->got_entry;
    else
        add_instructions(s->l, s->l->cfg, s->block, s->block->size - s->block->last_size,
                         s->block->size);
}

static void lower_promoted_jump(const struct site *s)
{
    for (unsigned i = 0; i < s->call->count; i++) {
        struct op *guard = add_promotion_guard(s, &s->call->targets[i]);
        guard->options |= OPTION_INVERTED;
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
    for (uint32_t label = s.after; label < step_label(&s, s.call->count, 0); label++)
        VECTOR_PUSH(&l->edge_blocks, (struct edge_block){.is_only_label = true});
    VECTOR_RESERVE(&l->op_of_label, next_label(l));
    VECTOR_PUSH(&l->planned_calls, (struct call_site_labels){block, s.after});
    lower_target(&s, 0);
    place_label(l, s.after);
}

void lower_out_of_line_paths(struct lowering *l)
{
    for (size_t i = 0; i < l->planned_calls.count; i++) {
        struct site s =
            site_of(l, l->planned_calls.items[i].block, l->planned_calls.items[i].first_label);
        const struct inline_body *body = s.call->targets[0].body;
        if (body)
            lower_steps(&s, 0, body->path_length, body->count, false);
        for (unsigned target = 1; call_is_promoted(s.call, s.block) && target <= s.call->count;
             target++) {
            place_label(l, failed_guard_label(&s, target - 1));
            if (target < s.call->count) {
                lower_target(&s, target);
            } else {
                lower_transfer(&s);
                return_to_site(&s);
            }
        }
    }
}
