#include "rewrite/shortcuts.h"

#include "base/random.h"
#include "rewrite/flow.h"

enum { BODY_SIZE_LIMIT = 200, GUESS_SIZE = 24, CALL_STEP_SIZE = 12 };

/* For an edge of a body that is being built. */
enum { NOT_FOLLOWED = BODY_STEP_LIMIT };

/* Savings are in taken branches, for each call. */
static const double LEAST_INLINE_SAVING = 0.7;

/* What a right guess saves by being direct, and by staying away from the original code. */
static const double DIRECT_SAVING = 0.5, PATCH_SAVING = 1.5;

struct planner {
    struct rewrite *rw;
    const struct program *program;
    const u32_vector *functions;
    const struct inline_body **bodies; /* for each function of the program */
};

struct body_builder {
    const struct program *program;
    const struct function *callee;
    struct inline_body body;
    double runs[BODY_STEP_LIMIT]; /* of each step, for one call */
};

static bool is_bare_return(const struct body_builder *b, uint32_t index)
{
    const struct block *block = &b->callee->graph->blocks[index];
    return block->exit == EXIT_RETURN && block->insn_count == 1 &&
           !b->program->arch->uses_frame(block_code(b->program, b->callee, block));
}

static bool can_inline(const struct body_builder *b, uint32_t index)
{
    enum { RARE = 25 };
    const struct block *block = &b->callee->graph->blocks[index];
    const struct flow *flow = b->callee->flow;
    struct code code = block_code(b->program, b->callee, block);
    return (block->exit <= EXIT_BRANCH || block->exit == EXIT_RETURN) &&
           flow[index].count > flow[0].count / RARE &&
           b->body.size + block->size <= BODY_SIZE_LIMIT && !b->program->arch->uses_frame(code) &&
           (block->exit != EXIT_BRANCH ||
            b->program->arch->can_invert(code.bytes + block->size - block->last_size));
}

/* The step that an edge leads to, which it adds if need be. */
static uint8_t follow_edge(struct body_builder *b, uint32_t from, bool is_taken)
{
    struct inline_body *body = &b->body;
    const struct block *blocks = b->callee->graph->blocks;
    uint32_t to = is_taken ? blocks[from].taken : blocks[from].next;
    if (to != NO_BLOCK && is_bare_return(b, to))
        return STEP_RETURNS;
    for (uint8_t i = 0; to != NO_BLOCK && i < body->count; i++) {
        const struct step *step = &body->steps[i];
        if (to == (!step->is_call           ? step->block
                   : step->calls_taken_edge ? blocks[step->block].taken
                                            : blocks[step->block].next))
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
    *step =
        (struct step){is_inlined ? to : from, STEP_RETURNS, STEP_RETURNS, !is_inlined, is_taken};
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
    const struct flow *flow = &b->callee->flow[step->block];
    return step->taken == NOT_FOLLOWED && (step->next != NOT_FOLLOWED || flow->taken > flow->next);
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

/* The callee's own copy is taken to have the same path, and a branch for each run that leaves it.
 */
static void weigh_body(struct body_builder *b)
{
    struct inline_body *body = &b->body;
    const struct flow *flows = b->callee->flow;
    double entries = (double)flows[0].count, branches = 0, jumps = 0, calls = 0, early_returns = 0;
    for (uint8_t i = 0; i < body->count; i++) {
        const struct step *step = &body->steps[i];
        const struct flow *flow = &flows[step->block];
        if (step->is_call || b->callee->graph->blocks[step->block].exit == EXIT_RETURN) {
            double runs = step->is_call ? b->runs[i] : (double)flow->count / entries;
            calls += step->is_call ? runs : 0;
            weigh_edge(b, i, STEP_RETURNS, runs, &jumps);
            continue;
        }
        weigh_edge(b, i, step->next, (double)flow->next / entries, &branches);
        weigh_edge(b, i, step->taken, (double)flow->taken / entries, &branches);
        if (i + 1 < body->count && body->steps[i + 1].is_call && i + 2 == body->path_length &&
            b->callee->graph->blocks[step->block].taken == NO_BLOCK)
            early_returns += (double)flow->taken / entries;
    }
    body->calls = (float)MINIMUM(calls, 1);
    body->jumps = (float)MINIMUM(jumps, 1);
    body->saving = (float)(2 * (1 - MINIMUM(calls, 1)) + early_returns - jumps);
}

static void build_body(void *context, size_t index, unsigned worker)
{
    struct planner *p = context;
    const struct function *callee = &p->program->functions.items[p->functions->items[index]];
    const struct fde *fde = fragment_fde(p->program, function_part(p->program, callee, 0));
    const struct block *entry = callee->graph->blocks;
    struct body_builder b = {p->program, callee, .body.count = 1};
    /* A loop at the entry would make its count no measure of the calls. */
    if ((fde && fde->lsda) || callee->flow[0].count > callee->flow[0].arrivals ||
        !can_inline(&b, 0))
        return;
    b.body.steps[0] = (struct step){0, block_falls(entry) ? NOT_FOLLOWED : STEP_RETURNS,
                                    block_jumps(entry) ? NOT_FOLLOWED : STEP_RETURNS, false, false};
    b.body.size = entry->size;
    extend_path(&b, 0);
    b.body.path_length = b.body.count;
    for (uint8_t i = 0; i < b.body.count; i++)
        extend_path(&b, i);
    weigh_body(&b);
    if (b.body.saving >= LEAST_INLINE_SAVING || p->rw->settings->shuffle_seed)
        p->bodies[p->functions->items[index]] =
            arena_copy(&p->rw->program.arenas[worker], &b.body, 1, sizeof b.body);
}

static bool is_worth(const struct planner *p, double saving, uint32_t size)
{
    return p->rw->settings->shuffle_seed || saving >= p->rw->least_saving * size;
}

static struct shortcut_target target_at(const struct planner *p, const struct block *block,
                                        uint64_t address, uint64_t count)
{
    struct function *function = function_at(p->program, address);
    const struct function *copied = representative(p->program, function);
    if (!function || address != function_address(p->program, function) || !copied->copy)
        return (struct shortcut_target){0};
    const struct inline_body *body =
        block_calls(block) ? p->bodies[copied - p->program->functions.items] : NULL;
    return (struct shortcut_target){
        function, body && is_worth(p, (double)count * body->saving, body->size) ? body : NULL,
        count};
}

static void find_likeliest_targets(const struct planner *p, const struct block *block,
                                   struct shortcut *shortcut)
{
    struct edge_range range = edges_of_block(p->program, block);
    struct shortcut_target *best = shortcut->targets;
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        struct shortcut_target target = edge->kind == EDGE_RETURN
                                            ? (struct shortcut_target){0}
                                            : target_at(p, block, edge->to, (uint64_t)edge->count);
        if (target.count > best[1].count)
            best[1] = target.count > best[0].count ? best[0] : target;
        if (target.count > best[0].count)
            best[0] = target;
    }
}

static double saving_of_hit(const struct shortcut_target *target)
{
    return DIRECT_SAVING + (target->function->has_retargeted_slots ? 0 : PATCH_SAVING) +
           (target->body ? target->body->saving : 0);
}

/* A call that misses a guess takes a branch to the next, and a jump back. */
static void choose_guesses(const struct planner *p, const struct block *block, uint64_t count,
                           struct shortcut *shortcut)
{
    double saving = 0, best = 0, missed = (double)count;
    uint32_t size = 0;
    for (uint8_t i = 0; i < GUESS_LIMIT && shortcut->targets[i].function; i++) {
        const struct shortcut_target *target = &shortcut->targets[i];
        missed = MAXIMUM(missed - (double)target->count, 0);
        saving +=
            (double)target->count * saving_of_hit(target) - missed * (!block_calls(block) ? 0.5
                                                                      : i == 0            ? 2
                                                                                          : 1);
        size += GUESS_SIZE;
        if ((saving > best || p->rw->settings->shuffle_seed) && is_worth(p, saving, size)) {
            best = saving;
            shortcut->count = i + 1;
        }
    }
}

static bool passes_flags(const struct program *program, const struct block *block)
{
    struct edge_range range = edges_of_block(program, block);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        uint32_t index = edge->kind == EDGE_RETURN ? NO_INDEX : fragment_at(program, edge->to);
        const struct fragment *target = index == NO_INDEX ? NULL : &program->fragments.items[index];
        if (target && target->reason != REASON_STUB &&
            (target->flags_at_entry || target->address != edge->to))
            return true;
    }
    return false;
}

/* A comparison destroys the flags. A jump that may stay in its function could need them, and its
 * red zone. */
static bool may_guess(const struct planner *p, const struct function *function,
                      const struct block *block)
{
    const struct graph *graph = function->graph;
    struct code code = block_code(p->program, function, block);
    if (!p->program->arch->can_guess || passes_flags(p->program, block) ||
        !p->program->arch->can_guess(code_from(code, block->size - block->last_size)))
        return false;
    if (block->exit == EXIT_INDIRECT_CALL)
        return graph->blocks[block->next].flags_live == 0;
    for (uint32_t i = 0; i < graph->block_count; i++)
        if (graph->blocks[i].traits & BLOCK_LABEL)
            return false;
    return !graph->is_opaque;
}

/* The function of this image that the loader puts in a slot, unless another module defines it too.
 */
static uint64_t own_definition(const struct program *program, uint64_t address)
{
    const struct slot *slot = find_slot(&program->slots, address);
    if (!slot || slot->kind != SLOT_SYMBOL)
        return 0;
    const Elf64_Sym *symbol = &program->image.dynsym.symbols[slot->symbol];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
               ? symbol->st_value
               : 0;
}

static void plan_direct_call(const struct planner *p, const struct function *function,
                             uint32_t index, struct shortcut *shortcut)
{
    const struct program *program = p->program;
    const struct block *block = &function->graph->blocks[index];
    uint64_t count = function->flow[index].count;
    uint64_t slot = program->arch->calls_through_slots && !p->rw->settings->keeps_slots
                        ? stub_slot_at(program, block_target(block))
                        : 0;
    uint64_t callee = slot ? own_definition(program, slot) : 0;
    struct shortcut_target *target = shortcut->targets;
    *target = target_at(p, block, callee ? callee : block_target(block), count);
    if (!callee) {
        shortcut->count = target->body != NULL;
    } else if (target->function && !function_part(program, target->function, 0)->flags_at_entry &&
               function->graph->blocks[block->next].flags_live == 0) {
        target->count = MINIMUM(count, representative(program, target->function)->flow[0].arrivals);
        shortcut->slot = slot;
        choose_guesses(p, block, count, shortcut);
    }
}

static void plan_function(void *context, size_t index, unsigned worker)
{
    struct planner *p = context;
    const struct function *function = &p->program->functions.items[p->functions->items[index]];
    for (uint32_t i = 0; i < function->graph->block_count; i++) {
        const struct block *block = &function->graph->blocks[i];
        struct flow *flow = &function->flow[i];
        struct shortcut shortcut = {0};
        if (flow->count == 0 || !is_worth(p, (double)flow->count, 1) ||
            (block_calls(block) && block->next == NO_BLOCK))
            continue;
        if (block->exit == EXIT_CALL) {
            plan_direct_call(p, function, i, &shortcut);
        } else if (block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_INDIRECT_JUMP) {
            find_likeliest_targets(p, block, &shortcut);
            choose_guesses(p, block, flow->count, &shortcut);
            if (shortcut.count && !may_guess(p, function, block))
                continue;
        }
        if (shortcut.count)
            flow->shortcut =
                arena_copy(&p->rw->program.arenas[worker], &shortcut, 1, sizeof shortcut);
    }
}

void plan_shortcuts(struct rewrite *rw, const u32_vector *functions)
{
    struct planner p = {rw, &rw->program, functions,
                        ALLOCATE(const struct inline_body *, rw->program.functions.count)};
    /* A debugger could not stop in an inlined function, nor show its frame. */
    if (rw->program.arch->uses_frame && !rw->keeps_lines)
        parallel_for(functions->count, 128, build_body, &p);
    parallel_for(functions->count, 128, plan_function, &p);
    free((void *)p.bodies);
}
