/* The ways in which compilers jump through a table:
 *
 *     jmp *T(,I,8)        mov T(,I,8), R        movslq (B,I,4), R
 *                         jmp *R                add B, R             or add R, B, or a lea
 *                                               jmp *R
 *
 * A register B may stand for T in the first two, and other instructions may lie in between. */
#include "arch/x86_64/x86_64.h"

enum { WINDOW = 16, BOUND_LIMIT = 1 << 20 };

/* Steps backwards through the last instructions of a block. */
struct walk {
    struct code code;
    size_t starts[WINDOW];
    size_t next, first;
    struct full_insn insn;
};

static void walk_start(struct walk *walk, struct code code)
{
    walk->code = code;
    walk->next = 0;
    struct insn insn;
    for (size_t offset = 0; offset < code.size; offset += insn.size) {
        walk->starts[walk->next++ % WINDOW] = offset;
        x86_decode(code_from(code, offset), &insn);
    }
    walk->first = walk->next > WINDOW ? walk->next - WINDOW : 0;
}

static bool walk_back(struct walk *walk)
{
    if (walk->next == walk->first)
        return false;
    return x86_decode_full(code_from(walk->code, walk->starts[--walk->next % WINDOW]), &walk->insn);
}

/* To the nearest instruction that writes one of `registers`. Fails if one on the way reads one of
 * `unread`. */
static bool walk_to_write(struct walk *walk, uint32_t registers, uint32_t unread)
{
    while (walk_back(walk)) {
        if (x86_registers_written(&walk->insn) & registers)
            return true;
        if (x86_registers_read(&walk->insn) & unread)
            return false;
    }
    return false;
}

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
               ? x86_register_number(operand->reg.value)
               : NO_REGISTER;
}

static bool take_load(const struct full_insn *insn, const ZydisDecodedOperand *from,
                      uint8_t entry_size, struct table_jump *jump)
{
    if (from->type != ZYDIS_OPERAND_TYPE_MEMORY || from->size != entry_size * 8 ||
        from->mem.scale != entry_size || insn->head.address_width != 64 ||
        from->mem.segment == ZYDIS_REGISTER_FS || from->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    jump->load_address = insn->address;
    jump->load_size = insn->head.length;
    jump->table = (uint64_t)from->mem.disp.value;
    jump->base = x86_register_number(from->mem.base);
    jump->index = x86_register_number(from->mem.index);
    jump->format = jump->new_format = (struct table_format){
        entry_size, 0, entry_size == 4, entry_size == 4 ? ANCHOR_TABLE : ANCHOR_NONE};
    return jump->index != NO_REGISTER && jump->base != jump->index;
}

static bool match_absolute(const struct walk *walk, uint8_t result, bool is_relocatable,
                           struct table_jump *jump)
{
    const struct full_insn *insn = &walk->insn;
    if (whole_register(&insn->operands[0]) != result ||
        !take_load(insn, &insn->operands[1], 8, jump))
        return false;
    if (!is_relocatable)
        return true;
    /* Addresses would need relocations, so the new table holds distances from the old. */
    jump->new_format = (struct table_format){4, 0, true, ANCHOR_TABLE};
    return jump->base != NO_REGISTER && jump->base != result && jump->table == 0;
}

static bool sum_operands(const struct full_insn *insn, uint8_t *a, uint8_t *b)
{
    const ZydisDecodedOperand *from = &insn->operands[1];
    *a = *b = NO_REGISTER;
    if (insn->head.mnemonic == ZYDIS_MNEMONIC_ADD) {
        *a = whole_register(&insn->operands[0]);
        *b = whole_register(from);
    } else if (insn->head.mnemonic == ZYDIS_MNEMONIC_LEA && insn->head.address_width == 64 &&
               from->mem.scale == 1 && from->mem.disp.value == 0) {
        *a = x86_register_number(from->mem.base);
        *b = x86_register_number(from->mem.index);
    }
    return *a != NO_REGISTER && *b != NO_REGISTER && *a != *b;
}

static bool reads_flags(struct code code)
{
    struct insn insn;
    for (; code.size > 0; code = code_from(code, insn.size)) {
        x86_decode(code, &insn);
        if (insn.flags_read)
            return true;
    }
    return false;
}

static bool match_relative(struct walk *walk, uint8_t result, struct table_jump *jump)
{
    uint8_t a, b;
    if (whole_register(&walk->insn.operands[0]) != result || !sum_operands(&walk->insn, &a, &b))
        return false;
    bool is_add = walk->insn.head.mnemonic == ZYDIS_MNEMONIC_ADD;
    uint32_t terms = 1U << a | 1U << b;
    if (!walk_to_write(walk, terms, terms) || walk->insn.head.mnemonic != ZYDIS_MNEMONIC_MOVSXD)
        return false;
    uint8_t entry = whole_register(&walk->insn.operands[0]);
    if (!take_load(&walk->insn, &walk->insn.operands[1], 4, jump) || jump->table != 0 ||
        jump->base != (entry == a ? b : a) || (entry != a && entry != b))
        return false;
    jump->changed_registers |= 1U << entry;
    jump->sets_flags =
        is_add && !reads_flags(code_from(walk->code, jump->load_address - walk->code.address));
    return true;
}

bool x86_match_table_jump(struct code block, bool is_relocatable, struct table_jump *jump)
{
    *jump = (struct table_jump){0};
    struct walk walk;
    walk_start(&walk, block);
    if (!walk_back(&walk))
        return false;
    uint8_t result = whole_register(&walk.insn.operands[0]);
    jump->is_contiguous = result == NO_REGISTER;
    if (result == NO_REGISTER)
        return !is_relocatable && take_load(&walk.insn, &walk.insn.operands[0], 8, jump);
    jump->changed_registers = 1U << result;
    size_t last = walk.next;
    if (!walk_to_write(&walk, 1U << result, 1U << result))
        return false;
    bool is_absolute = walk.insn.head.mnemonic == ZYDIS_MNEMONIC_MOV;
    bool matches = is_absolute ? match_absolute(&walk, result, is_relocatable, jump)
                               : match_relative(&walk, result, jump);
    jump->is_contiguous = last - walk.next == (is_absolute ? 1 : 2);
    return matches;
}

/* Where the index came from, followed backwards through copies. */
struct index_source {
    uint8_t reg; /* NO_REGISTER once the trail is lost */
    uint16_t width;
};

static bool is_high_byte(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
}

static void follow_copy(const struct full_insn *insn, struct index_source *source)
{
    if (source->reg == NO_REGISTER || !(x86_registers_written(insn) >> source->reg & 1))
        return;
    const ZydisDecodedOperand *from = &insn->operands[1];
    ZydisMnemonic name = insn->head.mnemonic;
    source->reg = NO_REGISTER;
    if ((name != ZYDIS_MNEMONIC_MOV && name != ZYDIS_MNEMONIC_MOVZX) ||
        insn->operands[0].size < 32 || from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return;
    source->width = MINIMUM(source->width, from->size);
    if (from->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_high_byte(from->reg.value))
        source->reg = x86_register_number(from->reg.value);
}

static uint32_t compared_bound(struct code guard, bool is_taken, struct index_source source)
{
    struct walk walk;
    walk_start(&walk, guard);
    if (source.reg == NO_REGISTER || !walk_back(&walk))
        return 0;
    struct insn brief;
    x86_decode(code_from(guard, walk.insn.address - guard.address), &brief);
    unsigned condition = brief.condition ^ !is_taken;
    if (brief.kind != INSN_BRANCH || (condition != BELOW && condition != NOT_ABOVE))
        return 0;
    while (source.reg != NO_REGISTER && walk_back(&walk)) {
        const ZydisDecodedOperand *left = &walk.insn.operands[0], *right = &walk.insn.operands[1];
        ZydisMnemonic name = walk.insn.head.mnemonic;
        if (name == ZYDIS_MNEMONIC_CMP && left->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !is_high_byte(left->reg.value) &&
            x86_register_number(left->reg.value) == source.reg &&
            left->size >= MINIMUM(source.width, 32)) {
            uint64_t limit = right->imm.value.u & (UINT64_MAX >> (64 - left->size));
            return limit < BOUND_LIMIT ? (uint32_t)limit + (condition == NOT_ABOVE) : 0;
        }
        if (name != ZYDIS_MNEMONIC_MOV && name != ZYDIS_MNEMONIC_MOVZX &&
            name != ZYDIS_MNEMONIC_LEA)
            return 0;
        follow_copy(&walk.insn, &source);
    }
    return 0;
}

uint32_t x86_table_bound(struct code guard, bool is_taken, struct code block,
                         const struct table_jump *jump)
{
    struct index_source source = {jump->index, 64};
    struct walk walk;
    walk_start(&walk, code_before(block, jump->load_address - block.address));
    while (source.reg != NO_REGISTER && walk_back(&walk))
        follow_copy(&walk.insn, &source);
    uint32_t bound = walk.first == 0 ? compared_bound(guard, is_taken, source) : 0;
    return bound ? bound : source.width == 8 ? 256 : 0;
}
