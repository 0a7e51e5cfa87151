/* Reads rewritten instructions back with Zydis, for the self-check. */
#include "arch/x86_64/x86_64.h"

bool x86_same_but_for_distance(struct code a, struct code b)
{
    size_t field = x86_displacement_offset(a), rest = field + 4;
    return a.size == b.size && memcmp(a.bytes, b.bytes, field) == 0 &&
           memcmp(a.bytes + rest, b.bytes + rest, a.size - rest) == 0;
}

static bool take(struct code *code, ZydisMnemonic name, struct full_insn *insn)
{
    if (!x86_decode_full(*code, insn) || insn->head.mnemonic != name)
        return false;
    *code = code_from(*code, insn->head.length);
    return true;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static bool read_guard(struct code *copy, ZydisRegister index, struct table_load *load)
{
    struct full_insn compare, branch;
    load->limit = 0;
    if (!take(copy, ZYDIS_MNEMONIC_CMP, &compare))
        return true;
    if (!take(copy, ZYDIS_MNEMONIC_JNB, &branch))
        return false;
    load->limit = (uint32_t)compare.operands[1].imm.value.u;
    load->beyond_limit = copy->address + branch.operands[0].imm.value.u;
    return is_register(&compare.operands[0], index) &&
           compare.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static bool adds_base(struct code *copy, ZydisRegister base, ZydisRegister entry)
{
    struct full_insn sum;
    const ZydisDecodedOperandMem *terms = &sum.operands[1].mem;
    return take(copy, ZYDIS_MNEMONIC_LEA, &sum) && is_register(&sum.operands[0], entry) &&
           terms->base == base && terms->index == entry && terms->scale == 1 &&
           terms->disp.value == 0;
}

bool x86_read_table_load(const struct table_jump *jump, struct code original, struct code copy,
                         struct table_load *load)
{
    struct full_insn old, new;
    if (!x86_decode_full(original, &old))
        return false;
    unsigned source = old.head.mnemonic != ZYDIS_MNEMONIC_JMP;
    const ZydisDecodedOperandMem *from = &old.operands[source].mem, *to = &new.operands[source].mem;
    if (old.operands[source].type != ZYDIS_OPERAND_TYPE_MEMORY ||
        !read_guard(&copy, from->index, load))
        return false;
    bool is_narrowed = !take(&copy, old.head.mnemonic, &new);
    if (is_narrowed &&
        (old.head.mnemonic != ZYDIS_MNEMONIC_MOV || !take(&copy, ZYDIS_MNEMONIC_MOVSXD, &new) ||
         !adds_base(&copy, from->base, old.operands[0].reg.value)))
        return false;
    load->table = jump->table + (uint64_t)(to->disp.value - from->disp.value);
    return copy.size == 0 && new.operands[source].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (source == 0 || is_register(&new.operands[0], old.operands[0].reg.value)) &&
           to->base == from->base && to->index == from->index &&
           to->scale == (is_narrowed ? 4 : from->scale) &&
           !((old.head.attributes ^ new.head.attributes) & ZYDIS_ATTRIB_HAS_NOTRACK);
}

static bool is_same_operand(const struct full_insn *a, const ZydisDecodedOperand *x,
                            const struct full_insn *b, const ZydisDecodedOperand *y)
{
    if (x->type != y->type || x->size != y->size)
        return false;
    if (x->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return x->reg.value == y->reg.value;
    uint64_t moved = x->mem.base == ZYDIS_REGISTER_RIP
                         ? (a->address + a->head.length) - (b->address + b->head.length)
                         : 0;
    return x->type == ZYDIS_OPERAND_TYPE_MEMORY && x->mem.segment == y->mem.segment &&
           x->mem.base == y->mem.base && x->mem.index == y->mem.index &&
           x->mem.scale == y->mem.scale &&
           (uint64_t)x->mem.disp.value + moved == (uint64_t)y->mem.disp.value;
}

/* Between r11 and the word that a call is about to overwrite. */
static bool moves_scratch(struct code *copy, unsigned memory_operand)
{
    struct full_insn move;
    const ZydisDecodedOperand *memory = &move.operands[memory_operand];
    return take(copy, ZYDIS_MNEMONIC_MOV, &move) &&
           is_register(&move.operands[!memory_operand], ZYDIS_REGISTER_R11) &&
           memory->type == ZYDIS_OPERAND_TYPE_MEMORY && memory->mem.base == ZYDIS_REGISTER_RSP &&
           memory->mem.index == ZYDIS_REGISTER_NONE && memory->mem.disp.value == -8;
}

static bool read_relative_comparison(struct code *copy, struct full_insn *compare,
                                     uint64_t *expected)
{
    struct full_insn address;
    if (!moves_scratch(copy, 0) || !take(copy, ZYDIS_MNEMONIC_LEA, &address) ||
        !is_register(&address.operands[0], ZYDIS_REGISTER_R11) ||
        address.operands[1].mem.base != ZYDIS_REGISTER_RIP)
        return false;
    *expected = copy->address + (uint64_t)address.operands[1].mem.disp.value;
    return take(copy, ZYDIS_MNEMONIC_CMP, compare) &&
           is_register(&compare->operands[1], ZYDIS_REGISTER_R11) && moves_scratch(copy, 1);
}

bool x86_read_guess(struct code transfer, struct code copy, struct guess_test *test)
{
    struct full_insn old, compare, branch;
    test->is_relative = !take(&copy, ZYDIS_MNEMONIC_CMP, &compare);
    if (test->is_relative ? !read_relative_comparison(&copy, &compare, &test->expected)
                          : compare.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    if (!test->is_relative)
        test->expected = compare.operands[1].imm.value.u;
    bool jumps_if_equal = take(&copy, ZYDIS_MNEMONIC_JZ, &branch);
    if (!jumps_if_equal && !take(&copy, ZYDIS_MNEMONIC_JNZ, &branch))
        return false;
    uint64_t target = copy.address + branch.operands[0].imm.value.u;
    test->if_equal = jumps_if_equal ? target : copy.address;
    test->if_unequal = jumps_if_equal ? copy.address : target;
    return copy.size == 0 && x86_decode_full(transfer, &old) &&
           is_same_operand(&old, &old.operands[0], &compare, &compare.operands[0]);
}
