/* Partial inlining: the blocks that a callee runs before it touches its stack frame run in the
 * caller. Where control would leave those blocks, the copy calls that place in the callee. The call
 * pushes the return address, so the callee goes on as if it had been called at its entry, and an
 * unwinder finds every frame. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/calls.h"

enum { BODY_SIZE_LIMIT = 200, CALL_STEP_SIZE = 12 };

/* For an edge of a body that is being built. */
enum { NOT_FOLLOWED = BODY_STEP_LIMIT };

/* Savings are in taken branches, for each call. */
static const double LEAST_INLINE_SAVING = 0.7;

struct body_builder {
    const struct binary *binary;
    const struct planned_function *callee;
    struct inline_body body;
    double runs[BODY_STEP_LIMIT]; /* of each step, for one call */
};

static bool is_bare_return(const struct body_builder *b, uint32_t index)
{
    const struct block *block = &b->callee->cfg->blocks[index];
    return block->exit == EXIT_RETURN && block->insn_count == 1 &&
           !b->binary->arch->uses_frame(block_code(b->callee->cfg, block));
}

static bool can_inline(const struct body_builder *b, uint32_t index)
{
    enum { RARE = 25 };
    const struct block *block = &b->callee->cfg->blocks[index];
    const struct block_counts *counts = b->callee->counts;
    struct code code = block_code(b->callee->cfg, block);
    return (block->exit <= EXIT_BRANCH || block->exit == EXIT_RETURN) &&
           counts[index].count > counts[0].count / RARE &&
           b->body.size + block->size <= BODY_SIZE_LIMIT && !b->binary->arch->uses_frame(code) &&
           (block->exit != EXIT_BRANCH ||
            b->binary->arch->can_invert(code.bytes + block->size - block->last_size));
}

/* Returns the step that an edge leads to, and adds it if it is new. */
static uint8_t follow_edge(struct body_builder *b, uint32_t from, bool is_taken)
{
    struct inline_body *body = &b->body;
    const struct block *blocks = b->callee->cfg->blocks;
    uint32_t to = is_taken ? b->callee->blocks[from].taken : b->callee->blocks[from].next;
    if (to != NO_BLOCK && is_bare_return(b, to))
        return STEP_RETURNS;
    for (uint8_t i = 0; to != NO_BLOCK && i < body->count; i++) {
        const struct step *step = &body->steps[i];
        if (to == (step->is_call ? step->callee_block : step->block))
            return i;
    }
    /* Each step so far may still need a call for each of its edges. */
    unsigned open_edges = 0;
    for (uint8_t i = 0; i < body->count; i++)
        open_edges += (unsigned)(body->steps[i].next == NOT_FOLLOWED) +
                      (body->steps[i].taken == NOT_FOLLOWED);
    bool is_inlined =
        to != NO_BLOCK && body->count + open_edges + 2 <= BODY_STEP_LIMIT && can_inline(b, to);
    struct step *step = &body->steps[body->count];
    *step = (struct step){
        is_inlined ? to : from, STEP_RETURNS, STEP_RETURNS, !is_inlined, is_taken, to};
    if (is_inlined && block_falls(&blocks[to]))
        step->next = NOT_FOLLOWED;
    if (is_inlined && block_jumps(&blocks[to]))
        step->taken = NOT_FOLLOWED;
    body->size +=
        is_inlined ? blocks[to].size + (blocks[to].exit == EXIT_BRANCH ? 2U : 0U) : CALL_STEP_SIZE;
    return body->count++;
}

static bool prefers_taken(const struct body_builder *b, const struct step *step)
{
    const struct block_counts *counts = &b->callee->counts[step->block];
    return step->taken == NOT_FOLLOWED &&
           (step->next != NOT_FOLLOWED || counts->taken > counts->next);
}

/* Follows the likelier edge for as long as that adds steps. */
static void extend_path(struct body_builder *b, uint8_t index)
{
    for (bool added = true; added;) {
        struct step *step = &b->body.steps[index];
        if (step->next != NOT_FOLLOWED && step->taken != NOT_FOLLOWED)
            return;
        bool is_taken = prefers_taken(b, step);
        uint8_t count = b->body.count;
        index = follow_edge(b, step->block, is_taken);
        *(is_taken ? &step->taken : &step->next) = index;
        added = index == count;
    }
}

static void weigh_edge(struct body_builder *b, uint8_t from, uint8_t to, double runs, double *taken)
{
    bool ends_path = from + 1 == b->body.path_length;
    if (to == STEP_RETURNS ? !ends_path : to != from + 1 || ends_path)
        *taken += runs;
    if (to != STEP_RETURNS && b->body.steps[to].is_call)
        b->runs[to] += runs;
}

/* Assumes that the callee's own copy has the same path, and a taken branch for each run that leaves
 * it.
 */
static void weigh_body(struct body_builder *b)
{
    struct inline_body *body = &b->body;
    double entries = (double)b->callee->counts[0].count, branches = 0, jumps = 0, calls = 0,
           early_returns = 0;
    for (uint8_t i = 0; i < body->count; i++) {
        const struct step *step = &body->steps[i];
        const struct block_counts *counts = &b->callee->counts[step->block];
        if (step->is_call || b->callee->cfg->blocks[step->block].exit == EXIT_RETURN) {
            double runs = step->is_call ? b->runs[i] : (double)counts->count / entries;
            calls += step->is_call ? runs : 0;
            weigh_edge(b, i, STEP_RETURNS, runs, &jumps);
            continue;
        }
        weigh_edge(b, i, step->next, (double)counts->next / entries, &branches);
        weigh_edge(b, i, step->taken, (double)counts->taken / entries, &branches);
        if (i + 1 < body->count && body->steps[i + 1].is_call && i + 2 == body->path_length &&
            b->callee->cfg->blocks[step->block].taken == NO_BLOCK)
            early_returns += (double)counts->taken / entries;
    }
    body->calls = (float)MINIMUM(calls, 1);
    body->jumps = (float)MINIMUM(jumps, 1);
    body->saving = (float)(2 * (1 - MINIMUM(calls, 1)) + early_returns - jumps);
}

static void build_body(void *context, size_t index, unsigned worker)
{
    struct plan *plan = context;
    struct planned_function *callee = &plan->functions[plan->copied.items[index]];
    const struct fde *fde = fragment_fde(plan->binary, callee->cfg->parts[0]);
    const struct block *entry = callee->cfg->blocks;
    struct body_builder b = {plan->binary, callee, .body.count = 1};
    /* With a loop at the entry, that block's count would not be the number of calls. */
    if ((fde && fde->lsda) || callee->counts[0].count > callee->counts[0].entries ||
        !can_inline(&b, 0))
        return;
    b.body.steps[0] = (struct step){0,
                                    block_falls(entry) ? NOT_FOLLOWED : STEP_RETURNS,
                                    block_jumps(entry) ? NOT_FOLLOWED : STEP_RETURNS,
                                    false,
                                    false,
                                    0};
    b.body.size = entry->size;
    extend_path(&b, 0);
    b.body.path_length = b.body.count;
    for (uint8_t i = 0; i < b.body.count; i++)
        extend_path(&b, i);
    weigh_body(&b);
    if (b.body.saving >= LEAST_INLINE_SAVING || plan->settings->shuffle_seed)
        callee->inline_body = arena_copy(&plan->arenas[worker], &b.body, 1, sizeof b.body);
}

static void inline_direct_calls(void *context, size_t index, unsigned worker)
{
    struct plan *plan = context;
    struct planned_function *function = &plan->functions[plan->copied.items[index]];
    for (uint32_t i = 0; i < function->cfg->block_count; i++) {
        const struct block *block = &function->cfg->blocks[i];
        if (block->exit != EXIT_CALL || !is_call_candidate(plan, function, i))
            continue;
        struct call_target target =
            call_target_at(plan, block, block_target(block), function->counts[i].count);
        if (target.body)
            set_planned_call(function, i, &(struct planned_call){&target, .count = 1},
                             &plan->arenas[worker]);
    }
}

void inline_partially(struct plan *plan)
{
    if (plan->settings->keeps_calls || !plan->binary->arch->uses_frame)
        return;
    parallel_for(plan->copied.count, 128, build_body, plan);
    parallel_for(plan->copied.count, 128, inline_direct_calls, plan);
}
