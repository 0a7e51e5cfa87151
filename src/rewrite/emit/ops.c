/* Adds ops to a fragment that is being lowered. */
#include "rewrite/emit/lower.h"

struct op *add_op(struct lowering *l, enum op_kind kind, struct code original)
{
    VECTOR_PUSH(&l->ops, (struct op){.kind = (uint8_t)kind,
                                     .origin = original.address,
                                     .code = original.bytes,
                                     .size = (uint32_t)original.size,
                                     .return_to = l->return_to,
                                     .label = NO_INDEX});
    return &VECTOR_LAST(&l->ops);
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
