/* Branch relaxation. Every branch starts in its shortest form and only ever grows, so this ends.
 * Encoding checks again that each op reaches. */
#include "rewrite/emit/relax.h"

enum { RELAXATION_LIMIT = 12 };

struct measurer {
    struct emitter *e;
    struct lowering lowerings[WORKER_LIMIT];
};

static uint32_t fixed_size(const struct arch *arch, const struct op *op)
{
    return op->kind == OP_COPY ? op->size : arch->op_size(op);
}

/* Of a long op, such as a guard, only the branch at its end has to stay off the boundary. */
static uint32_t padding_for_branch(const struct arch *arch, const struct op *op, uint32_t offset)
{
    enum { LONGEST_FUSED = 20, LONGEST_BRANCH = 6 };
    uint32_t end = offset;
    for (uint32_t i = 1; i <= op->size; i++)
        end += fixed_size(arch, op + i);
    uint32_t start = end - offset > LONGEST_FUSED ? end - LONGEST_BRANCH : offset;
    return start / op->value == end / op->value ? 0 : (uint32_t)align_up(start, op->value) - start;
}

static uint32_t size_at(const struct arch *arch, const struct op *op, uint32_t offset)
{
    if (op->kind != OP_ALIGN)
        return fixed_size(arch, op);
    if (op->options & OPTION_FOR_BRANCH)
        return padding_for_branch(arch, op, offset);
    uint32_t padding = (uint32_t)align_up(offset, op->value) - offset;
    return padding <= op->size ? padding : 0;
}

/* With `keeps_sizes`, only the ops whose size can have changed are measured again. */
static void assign_offsets(struct lowering *l, bool keeps_sizes)
{
    const struct arch *arch = l->binary->arch;
    uint32_t offset = 0;
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        bool is_settled = keeps_sizes && op->label == NO_INDEX && op->kind != OP_ALIGN;
        uint32_t size = is_settled ? op_length(op) : size_at(arch, op, offset);
        op->offset = offset;
        offset += size;
    }
    l->ops.items[l->ops.count].offset = offset;
}

/* A chain of branches that push each other out of reach could take a pass each, so after a few
 * passes every op that can grow does. */
static bool widen_short_ops(struct lowering *l, bool widens_all)
{
    const struct arch *arch = l->binary->arch;
    bool grew = false;
    for (size_t i = 0; i < l->ops.count; i++) {
        struct op *op = &l->ops.items[i];
        if (op->label == NO_INDEX)
            continue;
        resolve_label(l, op);
        if (widens_all || !arch->op_reaches(op, fragment_address(l->e, l->fragment) + op->offset))
            grew |= arch->widen(op);
    }
    return grew;
}

/* The jumps that the profiled runs would take on top of those that the branch stands for. */
static uint64_t count_detours(const struct lowering *l, const struct op *op)
{
    if (op->kind != OP_BRANCH || op->return_to || !l->binary->arch->short_reach ||
        is_instrumenting(l->plan))
        return 0;
    bool is_to_edge_block = op->label >= l->function->block_count;
    if (!is_to_edge_block && op->form == 0)
        return 0;
    const struct block_counts *counts =
        &l->function->origin_counts[block_holding(l->cfg, op->origin)];
    uint64_t taken = op->options & OPTION_INVERTED ? counts->next : counts->taken;
    return (is_to_edge_block ? taken : 0) + (op->form ? counts->next + counts->taken - taken : 0);
}

static void note_sensitive_ops(const struct lowering *l, struct fragment_state *state,
                               struct arena *arena)
{
    const struct arch *arch = l->binary->arch;
    if (!arch->avoids_page_end)
        return;
    for (size_t i = 0; i < l->ops.count; i++)
        state->sensitive_count += arch->avoids_page_end(&l->ops.items[i]);
    uint32_t *next = state->sensitive_offsets =
        ARENA_ARRAY(arena, uint32_t, state->sensitive_count);
    for (size_t i = 0; i < l->ops.count; i++)
        if (arch->avoids_page_end(&l->ops.items[i]))
            *next++ = l->ops.items[i].offset;
}

static void measure_fragment(void *context, size_t index, unsigned worker)
{
    struct measurer *m = context;
    const struct output_fragment *fragment = m->e->plan->fragments.items[index];
    struct lowering *l = &m->lowerings[worker];
    lower_fragment(l, m->e, fragment, false);
    assign_offsets(l, false);
    for (unsigned pass = 0; widen_short_ops(l, pass >= RELAXATION_LIMIT); pass++)
        assign_offsets(l, true);

    struct placed_fragment *placed = placed_fragment(&m->e->placed, fragment);
    struct fragment_state *state = state_of(m->e, fragment);
    placed->size = l->ops.items[l->ops.count].offset;
    placed->exit_blocks = (uint32_t)l->exit_labels.count;
    note_sensitive_ops(l, state, &m->e->arenas[worker]);
    state->forms = ARENA_ARRAY(&m->e->arenas[worker], uint8_t, l->ops.count);
    state->alignment = fragment->alignment;
    for (size_t i = 0; i < l->ops.count; i++) {
        state->forms[i] = l->ops.items[i].form;
        placed->detours += count_detours(l, &l->ops.items[i]);
        if (l->ops.items[i].kind == OP_ALIGN)
            state->alignment = (uint16_t)MAXIMUM(state->alignment, l->ops.items[i].value);
    }
    uint32_t *offsets = placed_function(&m->e->placed, l->function)->offsets;
    for (uint32_t i = 0; i < fragment->block_count; i++)
        offsets[fragment->blocks[i]] = label_offset(l, fragment->blocks[i]);
    if (fragment == l->function->fragments)
        placed_function(&m->e->placed, l->function)->entry_offset = offsets[0];
    for (uint32_t i = 0; i < l->edge_blocks.count; i++)
        if (l->edge_blocks.items[i].offset)
            *l->edge_blocks.items[i].offset = label_offset(l, l->function->block_count + i);
}

void lower_placed_fragment(struct lowering *l, const struct emitter *e,
                           const struct output_fragment *fragment)
{
    lower_fragment(l, e, fragment, true);
    for (size_t i = 0; i < l->ops.count; i++)
        l->ops.items[i].form = state_of(e, fragment)->forms[i];
    assign_offsets(l, false);
}

void measure_fragments(struct emitter *e)
{
    struct measurer *m = ALLOCATE(struct measurer, 1);
    m->e = e;
    parallel_for(e->plan->fragments.count, 32, measure_fragment, m);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        lowering_free(&m->lowerings[i]);
    free(m);
}
