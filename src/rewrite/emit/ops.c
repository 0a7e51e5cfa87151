/* Adds ops and labels to a fragment that is being lowered. */
#include "rewrite/emit/lower.h"

static struct op *push_op(struct lowering *l, enum op_kind kind, struct code original)
{
    VECTOR_PUSH(&l->ops, (struct op){.kind = (uint8_t)kind,
                                     .origin = original.address,
                                     .code = original.bytes,
                                     .size = (uint32_t)original.size,
                                     .return_to = l->return_to,
                                     .label = NO_INDEX});
    return &VECTOR_LAST(&l->ops);
}

void align_branch(struct lowering *l, uint64_t origin, uint32_t op_count)
{
    if (!l->aligns_branches)
        return;
    struct op *op = push_op(l, OP_ALIGN, (struct code){.address = origin, .size = op_count});
    op->options = OPTION_INSERTED | OPTION_FOR_BRANCH;
    op->value = l->binary->arch->branch_boundary;
}

/* Takes back the last instruction that was added, if it sets the flags right before `branch`. A
 * processor may fuse the two. */
static struct code take_comparison(struct lowering *l, uint64_t branch)
{
    if (l->ops.count <= l->last_label)
        return (struct code){0};
    struct op *last = &VECTOR_LAST(&l->ops);
    if (last->kind != OP_COPY || last->origin + last->size != branch)
        return (struct code){0};
    struct code code = {last->code, last->origin, last->size};
    struct insn insn;
    for (l->binary->arch->decode(code, &insn); insn.size < code.size;
         l->binary->arch->decode(code, &insn))
        code = code_from(code, insn.size);
    if (!insn.flags_written)
        return (struct code){0};
    last->size -= (uint32_t)code.size;
    l->ops.count -= last->size == 0;
    return code;
}

struct op *add_op(struct lowering *l, enum op_kind kind, struct code original)
{
    if (l->aligns_branches && kind >= OP_BRANCH && kind <= OP_PROMOTION_GUARD &&
        kind != OP_TABLE_GUARD && kind != OP_TABLE_LOAD) {
        struct code comparison =
            kind == OP_BRANCH ? take_comparison(l, original.address) : (struct code){0};
        align_branch(l, original.address - comparison.size, comparison.size ? 2 : 1);
        if (comparison.size)
            push_op(l, OP_COPY, comparison);
    }
    return push_op(l, kind, original);
}

struct op *add_inserted(struct lowering *l, enum op_kind kind, uint64_t origin, uint64_t target,
                        unsigned options)
{
    struct op *op = add_op(l, kind, (struct code){.address = origin});
    op->target = target;
    op->options = (uint8_t)(options | OPTION_INSERTED);
    return op;
}

void add_instructions(struct lowering *l, const struct cfg *cfg, const struct block *block,
                      uint32_t start, uint32_t end)
{
    struct code code = block_code(cfg, block);
    const struct arch *arch = l->binary->arch;
    for (uint32_t i = block->first_fixup; i <= block[1].first_fixup && start < end; i++) {
        uint32_t fixup = i < block[1].first_fixup ? MINIMUM(cfg->fixups[i], end) : end;
        if (fixup < start)
            continue;
        if (fixup > start)
            add_op(l, OP_COPY, code_before(code_from(code, start), fixup - start));
        if (fixup == end)
            return;
        const struct fragment *fragment = cfg->parts[block_part(block)];
        struct code rest = code_from(code, fixup);
        rest.size = fragment->address + fragment->size - rest.address;
        struct insn insn;
        arch->decode(rest, &insn);
        if (insn.kind != INSN_NOP)
            add_op(l, OP_RELOCATE, code_before(rest, insn.size))->target = insn.target;
        start = fixup + insn.size;
    }
}

void add_last_instructions(struct lowering *l, const struct block *block, uint32_t start)
{
    uint32_t last = block->size - block->last_size;
    if (l->aligns_branches && start <= last) {
        add_instructions(l, l->cfg, block, start, last);
        align_branch(l, block->address + last, 1);
        start = last;
    }
    add_instructions(l, l->cfg, block, start, block->size);
}

struct edge_block edge_to_block(const struct lowering *l, uint64_t address, uint32_t block)
{
    struct edge_block edge = {.origin = address, .target = address, .label = NO_INDEX};
    edge.has_marker =
        block != NO_BLOCK && (l->cfg->blocks[block].traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS));
    if (is_in_fragment(l->fragment, block))
        edge.label = block;
    else if (l->has_addresses && is_copied(l->function, block))
        edge.target = copy_address(&l->e->placed, l->function, block);
    return edge;
}

uint32_t add_edge_block(struct lowering *l, struct edge_block edge)
{
    VECTOR_PUSH(&l->edge_blocks, edge);
    return next_label(l) - 1;
}

void aim(const struct lowering *l, struct op *op, struct edge_block at)
{
    op->label = at.label;
    op->target = at.target;
    op->form = at.label == NO_INDEX ? l->binary->arch->outward_form : 0;
}

void aim_branch(struct lowering *l, struct op *op, struct edge_block at)
{
    if (at.label == NO_INDEX && l->binary->arch->short_reach) {
        uint32_t fresh = next_label(l);
        uint32_t label = table_intern(&l->exit_labels, at.origin, fresh);
        at = (struct edge_block){.label = label == fresh ? add_edge_block(l, at) : label};
    }
    aim(l, op, at);
}

uint32_t reserve_labels(struct lowering *l, uint32_t count)
{
    uint32_t first = next_label(l);
    for (uint32_t i = 0; i < count; i++)
        VECTOR_PUSH(&l->edge_blocks, (struct edge_block){.is_only_label = true});
    VECTOR_RESERVE(&l->op_of_label, next_label(l));
    return first;
}
