/* The ops of inlined calls and guessed targets. A site's labels are, in order: the place after it,
 * then for each target one for its steps' each and one for a miss. */
#include "rewrite/lower.h"
#include "rewrite/shortcuts.h"

/* An image that ends below this leaves room for copies whose addresses fit an immediate. */
enum { LOW_ADDRESS_LIMIT = 1 << 30 };

struct site {
    struct lowering *l;
    const struct block *block;
    const struct shortcut *shortcut;
    struct code transfer;
    uint32_t after; /* its first label */
};

static struct site site_of(struct lowering *l, uint32_t block, uint32_t first_label)
{
    const struct block *site = &l->graph->blocks[block];
    struct code code = block_code(&l->rw->program, l->piece->function, site);
    return (struct site){l, site, l->piece->function->flow[block].shortcut,
                         code_from(code, site->size - site->last_size), first_label};
}

static uint32_t step_label(const struct site *s, unsigned target, uint8_t step)
{
    uint32_t label = s->after + 1;
    for (unsigned i = 0; i < target; i++)
        label += 1U + (s->shortcut->targets[i].body ? s->shortcut->targets[i].body->count : 0);
    return step == STEP_RETURNS ? s->after : label + step;
}

static uint32_t miss_label(const struct site *s, unsigned target)
{
    return step_label(s, target + 1, 0) - 1;
}

static void place_label(struct lowering *l, uint32_t label)
{
    l->op_of_label.items[label] = (uint32_t)l->ops.count;
}

static uint64_t target_address(const struct site *s, const struct shortcut_target *target)
{
    const struct program *program = &s->l->rw->program;
    uint64_t original = function_address(program, target->function);
    return s->l->has_addresses
               ? entry_destination(program, target->function->fragments[0], original)
               : original;
}

static void return_to_site(const struct site *s)
{
    s->l->return_to = 0;
    add_extra(s->l, OP_JUMP, block_end(s->block), 0, 0)->label = s->after;
}

static void add_owed_call(const struct site *s, uint64_t origin, uint64_t destination)
{
    s->l->return_to = block_end(s->block);
    add_extra(s->l, OP_CALL, origin, destination, 0)->form = s->l->rw->program.arch->outward_form;
}

/* Returns the step that control goes on to without a branch of the block's own. */
static uint8_t lower_step(const struct site *s, unsigned target, const struct function *callee,
                          const struct step *step, uint8_t following)
{
    struct lowering *l = s->l;
    const struct program *program = &l->rw->program;
    const struct block *block = &callee->graph->blocks[step->block];
    if (step->is_call) {
        add_owed_call(s, step->calls_taken_edge ? block_target(block) : block_end(block),
                      l->has_addresses
                          ? edge_destination(program, callee, block, step->calls_taken_edge)
                          : 0);
        return STEP_RETURNS;
    }
    l->return_to = block_end(s->block);
    struct code code = block_code(program, callee, block);
    uint32_t last = block->exit == EXIT_FALL ? block->size : block->size - block->last_size;
    lower_instructions_of(l, callee, block, 0, last);
    if (block->exit != EXIT_BRANCH)
        return block->exit == EXIT_JUMP ? step->taken : step->next;
    bool is_inverted = step->taken == following;
    struct op *branch = add_op(l, OP_BRANCH, code_from(code, last));
    branch->options = is_inverted ? OPTION_INVERTED : 0;
    branch->label = step_label(s, target, is_inverted ? step->next : step->taken);
    return is_inverted ? step->taken : step->next;
}

static uint64_t step_origin(const struct function *callee, const struct step *step)
{
    const struct block *block = &callee->graph->blocks[step->block];
    return !step->is_call           ? block->address
           : step->calls_taken_edge ? block_target(block)
                                    : block_end(block);
}

/* With `is_in_line`, the last of the steps is followed by the place after the site. */
static void lower_steps(const struct site *s, unsigned target, uint8_t start, uint8_t end,
                        bool is_in_line)
{
    struct lowering *l = s->l;
    const struct inline_body *body = s->shortcut->targets[target].body;
    const struct function *callee =
        representative(&l->rw->program, s->shortcut->targets[target].function);
    size_t first_op = l->ops.count;
    for (uint8_t i = start; i < end; i++) {
        place_label(l, step_label(s, target, i));
        uint8_t following = i + 1 < end ? i + 1 : is_in_line ? STEP_RETURNS : BODY_STEP_LIMIT;
        uint8_t onward = lower_step(s, target, callee, &body->steps[i], following);
        /* Something has to stand for the call. */
        if (i == 0 && onward == STEP_RETURNS && l->ops.count == first_op)
            add_extra(l, OP_NOP, callee->graph->blocks[0].address, 0, 0);
        if (onward == STEP_RETURNS && following != STEP_RETURNS)
            return_to_site(s);
        else if (onward != following)
            add_extra(l, OP_JUMP, step_origin(callee, &body->steps[onward]), 0, 0)->label =
                step_label(s, target, onward);
    }
    l->return_to = 0;
}

static struct op *add_guess(const struct site *s, const struct shortcut_target *target)
{
    const struct program *program = &s->l->rw->program;
    struct op *guess = add_op(s->l, OP_GUESS, s->transfer);
    guess->expected = target->function->has_retargeted_slots
                          ? target_address(s, target)
                          : function_address(program, target->function);
    guess->options = image_is_relocatable(&program->image) || program->image.end > LOW_ADDRESS_LIMIT
                         ? OPTION_RELATIVE
                         : 0;
    guess->value = s->shortcut->slot ? (uint32_t)(s->shortcut->slot - guess->origin) : 0;
    return guess;
}

static void lower_target(const struct site *s, unsigned index)
{
    const struct shortcut_target *target = &s->shortcut->targets[index];
    if (shortcut_guesses(s->shortcut, s->block))
        add_guess(s, target)->label = miss_label(s, index);
    if (target->body) {
        lower_steps(s, index, 0, index == 0 ? target->body->path_length : target->body->count,
                    index == 0);
        return;
    }
    add_owed_call(s, function_address(&s->l->rw->program, target->function),
                  target_address(s, target));
    s->l->return_to = 0;
    if (index > 0)
        return_to_site(s);
}

static void lower_transfer(const struct site *s)
{
    if (s->shortcut->slot)
        add_op(s->l, OP_CALL_SLOT, s->transfer)->target = s->shortcut->slot;
    else
        lower_instructions_of(s->l, s->l->piece->function, s->block,
                              s->block->size - s->block->last_size, s->block->size);
}

static void lower_guessed_jump(const struct site *s)
{
    for (unsigned i = 0; i < s->shortcut->count; i++) {
        struct op *guess = add_guess(s, &s->shortcut->targets[i]);
        guess->options |= OPTION_INVERTED;
        guess->form = s->l->rw->program.arch->outward_form;
        guess->target = target_address(s, &s->shortcut->targets[i]);
    }
    lower_transfer(s);
}

void lower_shortcut(struct lowering *l, uint32_t block)
{
    struct site s = site_of(l, block, l->graph->block_count + (uint32_t)l->stubs.count);
    if (s.block->exit == EXIT_INDIRECT_JUMP) {
        lower_guessed_jump(&s);
        return;
    }
    for (uint32_t label = s.after; label < step_label(&s, s.shortcut->count, 0); label++)
        VECTOR_PUSH(&l->stubs, (struct stub){.is_only_label = true});
    VECTOR_RESERVE(&l->op_of_label, l->graph->block_count + l->stubs.count);
    VECTOR_PUSH(&l->shortcut_sites, (struct shortcut_site){block, s.after});
    lower_target(&s, 0);
    place_label(l, s.after);
}

void lower_shortcut_ends(struct lowering *l)
{
    for (size_t i = 0; i < l->shortcut_sites.count; i++) {
        struct site s =
            site_of(l, l->shortcut_sites.items[i].block, l->shortcut_sites.items[i].first_label);
        const struct inline_body *body = s.shortcut->targets[0].body;
        if (body)
            lower_steps(&s, 0, body->path_length, body->count, false);
        for (unsigned target = 1;
             shortcut_guesses(s.shortcut, s.block) && target <= s.shortcut->count; target++) {
            place_label(l, miss_label(&s, target - 1));
            if (target < s.shortcut->count) {
                lower_target(&s, target);
            } else {
                lower_transfer(&s);
                return_to_site(&s);
            }
        }
    }
}
