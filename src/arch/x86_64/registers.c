/* What short stretches of code do with the general registers and the stack. */
#include "arch/x86_64/x86_64.h"

uint8_t x86_register_number(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    return (uint8_t)(whole - ZYDIS_REGISTER_RAX);
}

static uint32_t bit_of(ZydisRegister reg)
{
    uint8_t number = x86_register_number(reg);
    return number == NO_REGISTER ? 0 : 1U << number;
}

/* Reads that cannot show which address the register held are left out. */
static bool ignores_old_value(const struct full_insn *insn)
{
    const ZydisDecodedOperand *operands = insn->operands;
    ZydisMnemonic name = insn->head.mnemonic;
    return name == ZYDIS_MNEMONIC_NOP ||
           ((name == ZYDIS_MNEMONIC_XOR || name == ZYDIS_MNEMONIC_SUB ||
             name == ZYDIS_MNEMONIC_SBB) &&
            operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[0].reg.value == operands[1].reg.value) ||
           (name == ZYDIS_MNEMONIC_OR && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s == -1);
}

uint32_t x86_registers_read(const struct full_insn *insn)
{
    uint32_t read = 0;
    for (unsigned i = 0; i < insn->head.operand_count && !ignores_old_value(insn); i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        /* A conditional write passes the old value on. */
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)))
            read |= bit_of(operand->reg.value);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
    }
    return read;
}

uint32_t x86_registers_written(const struct full_insn *insn)
{
    uint32_t written = insn->head.meta.category == ZYDIS_CATEGORY_SYSCALL ||
                               insn->head.meta.category == ZYDIS_CATEGORY_INTERRUPT
                           ? 1U << RAX
                           : 0;
    for (unsigned i = 0; i < insn->head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            written |= bit_of(operand->reg.value);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 insn->head.meta.category == ZYDIS_CATEGORY_STRINGOP)
            written |= bit_of(operand->mem.base);
    }
    return written;
}

static bool gives_constant(const struct full_insn *insn, const struct register_values *values,
                           uint64_t *constant)
{
    const ZydisDecodedOperand *to = &insn->operands[0], *from = &insn->operands[1];
    ZydisMnemonic name = insn->head.mnemonic;
    if ((name != ZYDIS_MNEMONIC_LEA && name != ZYDIS_MNEMONIC_MOV) ||
        to->type != ZYDIS_OPERAND_TYPE_REGISTER || !bit_of(to->reg.value) || to->size < 32)
        return false;
    if (name == ZYDIS_MNEMONIC_LEA) {
        *constant = insn->address + insn->head.length + (uint64_t)from->mem.disp.value;
        return to->size == 64 && from->mem.base == ZYDIS_REGISTER_RIP;
    }
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *constant = to->size == 32 ? (uint32_t)from->imm.value.u : from->imm.value.u;
        return true;
    }
    if (from->type != ZYDIS_OPERAND_TYPE_REGISTER || to->size != 64 ||
        !(values->known & bit_of(from->reg.value)))
        return false;
    *constant = values->values[x86_register_number(from->reg.value)];
    return true;
}

void x86_track_registers(struct code code, struct register_values *values)
{
    values->written = values->known = 0;
    for (struct full_insn insn; code.size > 0; code = code_from(code, insn.head.length)) {
        if (!x86_decode_full(code, &insn)) {
            *values = (struct register_values){.written = UINT32_MAX};
            return;
        }
        uint64_t constant;
        bool is_constant = gives_constant(&insn, values, &constant);
        uint32_t written = x86_registers_written(&insn);
        values->written |= written;
        values->known &= ~written;
        if (is_constant) {
            values->known |= written;
            values->values[x86_register_number(insn.operands[0].reg.value)] = constant;
        }
    }
}

enum register_use x86_first_use(struct code code, uint8_t reg)
{
    for (struct full_insn insn; code.size > 0; code = code_from(code, insn.head.length)) {
        if (!x86_decode_full(code, &insn) || (x86_registers_read(&insn) >> reg & 1))
            return USE_READ;
        if (x86_registers_written(&insn) >> reg & 1)
            return USE_OVERWRITTEN;
    }
    return USE_NONE;
}

/* Code that takes its return address for data does so in its first few instructions. */
static bool reads_return_address(struct code callee)
{
    enum { INSNS_EXAMINED = 8, PUSH = 0x50, POP = 0x58, SIB_OF_RSP = 0x24 };
    int64_t depth = 0;
    struct insn brief;
    for (unsigned i = 0; i < INSNS_EXAMINED && callee.size;
         i++, callee = code_from(callee, brief.size)) {
        x86_decode(callee, &brief);
        if (brief.kind >= INSN_JUMP)
            return false;
        uint8_t last = callee.bytes[brief.size - 1];
        bool is_one_opcode = brief.size == 1 || (brief.size == 2 && callee.bytes[0] == 0x41);
        if (is_one_opcode && (last & 0xf0) == PUSH) {
            depth += last < POP ? 8 : -8;
            if (depth < 0)
                return true;
            continue;
        }
        bool adjusts_rsp =
            brief.size >= 4 && callee.bytes[0] == 0x48 && (callee.bytes[2] & 0xc7) == 0xc4;
        if (adjusts_rsp)
            return false;
        struct full_insn insn;
        if (!memchr(callee.bytes, SIB_OF_RSP, brief.size) || !x86_decode_full(callee, &insn))
            continue;
        /* Compilers make a fence of a locked instruction that changes nothing. */
        if ((insn.head.attributes & ZYDIS_ATTRIB_HAS_LOCK) && insn.head.raw.imm[0].size &&
            insn.head.raw.imm[0].value.u == 0 &&
            (insn.head.mnemonic == ZYDIS_MNEMONIC_OR || insn.head.mnemonic == ZYDIS_MNEMONIC_ADD))
            continue;
        for (unsigned k = 0; k < insn.head.operand_count_visible; k++) {
            const ZydisDecodedOperand *operand = &insn.operands[k];
            if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
                operand->mem.base == ZYDIS_REGISTER_RSP && operand->mem.disp.value == depth)
                return true;
        }
    }
    return false;
}

/* Whether the instruction changes the 64-bit word at `offset` from the base register. */
static bool stores_at(const uint8_t *bytes, uint8_t size, uint8_t base, int64_t offset)
{
    if (size < 4 || (bytes[0] & 0xfb) != 0x48 || (bytes[2] & 7) != base)
        return false;
    unsigned opcode = bytes[1], operation = bytes[2] >> 3 & 7, mode = bytes[2] >> 6;
    bool stores = opcode == 0x89 || opcode == 0x01 || opcode == 0x29 || opcode == 0x87 ||
                  opcode == 0xc7 ||
                  ((opcode & 0xfd) == 0x81 && (operation == 0 || operation == 5)) ||
                  (opcode == 0xff && operation < 2);
    const uint8_t *displacement = bytes + 3 + (base == RSP);
    if (!stores || mode == 3 || (base == RSP ? bytes[3] != 0x24 : mode == 0))
        return false;
    return offset == (mode == 0   ? 0
                      : mode == 1 ? (int8_t)*displacement
                                  : (int32_t)load_u32(displacement));
}

/* Follows the stack pointer and the frame pointer along the fall-through path. */
static bool changes_return_address(struct code callee)
{
    enum { INSNS_EXAMINED = 48, NO_FRAME = -1 };
    int64_t depth = 0, frame = NO_FRAME;
    struct insn insn;
    for (unsigned i = 0; i < INSNS_EXAMINED && callee.size;
         i++, callee = code_from(callee, insn.size)) {
        x86_decode(callee, &insn);
        const uint8_t *bytes = callee.bytes;
        if (insn.kind >= INSN_JUMP && insn.kind != INSN_BRANCH)
            return false;
        if (stores_at(bytes, insn.size, RSP, depth) ||
            (frame != NO_FRAME && stores_at(bytes, insn.size, RBP, frame)))
            return true;
        uint8_t last = bytes[insn.size - 1];
        if ((insn.size == 1 || (insn.size == 2 && bytes[0] == 0x41)) && (last & 0xf0) == 0x50)
            depth += last < 0x58 ? 8 : -8;                                /* push, pop */
        else if (insn.size == 3 && memcmp(bytes, "\x48\x89\xe5", 3) == 0) /* mov %rsp, %rbp */
            frame = depth;
        else if (insn.size >= 4 && bytes[0] == 0x48 && (bytes[1] & 0xfd) == 0x81 &&
                 bytes[2] == 0xec)
            depth += insn.size == 4 ? (int8_t)last : (int32_t)load_u32(bytes + 3); /* sub */
        else if (insn.size >= 3 && (bytes[0] & 0xfb) == 0x48 && bytes[2] >= 0xc0 &&
                 (bytes[2] & 7) == RSP)
            depth = INT32_MIN; /* any other change of the stack pointer */
    }
    return false;
}

bool x86_touches_return_address(struct code callee)
{
    return reads_return_address(callee) || changes_return_address(callee);
}

/* Every form of -fsplit-stack calls __morestack right before a `ret`, and __morestack goes on one
 * byte behind its return address. Other compiled code restores the stack's alignment in between. */
bool x86_call_must_stay(struct code after)
{
    return after.size > 1 && after.bytes[0] == 0xc3;
}

uint64_t x86_plt_got_entry(struct code code)
{
    struct insn insn;
    x86_decode(code, &insn);
    if (insn.kind == INSN_MARKER && code.size > insn.size)
        x86_decode(code_from(code, insn.size), &insn);
    return insn.kind == INSN_INDIRECT_JUMP && insn.reference == REFERENCE_ACCESS ? insn.target : 0;
}

/* The return address of a call does not count. */
unsigned x86_memory_use(struct code code)
{
    struct full_insn insn;
    if (!x86_decode_full(code, &insn) || insn.head.mnemonic == ZYDIS_MNEMONIC_NOP)
        return 0;
    bool transfers = insn.head.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
    unsigned use = 0;
    for (unsigned i = 0;
         i < (transfers ? insn.head.operand_count_visible : insn.head.operand_count); i++) {
        const ZydisDecodedOperand *operand = &insn.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        use |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? MEMORY_LOADS : 0;
        use |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? MEMORY_STORES : 0;
    }
    return use;
}

bool x86_uses_frame(struct code code)
{
    for (struct full_insn insn; code.size > 0; code = code_from(code, insn.head.length)) {
        if (!x86_decode_full(code, &insn))
            return true;
        if (insn.head.mnemonic == ZYDIS_MNEMONIC_RET)
            return insn.head.raw.imm[0].size != 0;
        bool sees_shadow_stack = insn.head.meta.category == ZYDIS_CATEGORY_CET &&
                                 insn.head.mnemonic != ZYDIS_MNEMONIC_ENDBR64;
        if (sees_shadow_stack ||
            ((x86_registers_read(&insn) | x86_registers_written(&insn)) >> RSP & 1))
            return true;
    }
    return false;
}

/* The comparison may borrow r11, and the word below the stack pointer to keep it in. */
bool x86_can_promote(struct code transfer)
{
    struct full_insn insn;
    if (!x86_decode_full(transfer, &insn))
        return false;
    const ZydisDecodedOperand *operand = &insn.operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return operand->reg.value != ZYDIS_REGISTER_R11;
    return operand->mem.base != ZYDIS_REGISTER_R11 && operand->mem.index != ZYDIS_REGISTER_R11 &&
           insn.head.address_width == 64 &&
           (operand->mem.base != ZYDIS_REGISTER_RSP || operand->mem.disp.value >= 0) &&
           !(insn.head.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS));
}
