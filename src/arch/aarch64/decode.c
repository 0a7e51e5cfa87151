/* Classifies instructions. All that refer to the program counter lie in three small groups of the
 * encoding, so the rest, SVE and later extensions included, can be copied without being known. */
#include "arch/aarch64/aarch64.h"

/* Conditions of b.cond are below these, which also hold the register and the size or bit. */
enum { CONDITION_ZERO = 0x100, CONDITION_BIT = 0x1000, ALWAYS = 14 };

static uint64_t relative(uint32_t word, unsigned lowest, unsigned count, uint64_t address)
{
    return address + (uint64_t)sign_extend(bits(word, lowest, count), count) * WORD_SIZE;
}

static void decode_immediate(uint32_t word, uint64_t address, struct insn *insn)
{
    unsigned group = bits(word, 23, 3);
    if (group < 2 && field_d(word) != ZR) {
        insn->reference = REFERENCE_ADDRESS;
        insn->target = adr_value(word, address);
    } else if ((group == 2 && bits(word, 29, 1)) || (group == 4 && bits(word, 29, 2) == 3)) {
        insn->flags_written = FLAG_NZCV;
    } else if (group == 7 && bits(word, 29, 2) == 3) {
        insn->kind = INSN_UNMOVABLE; /* autiasppc */
    }
}

static void decode_register(uint32_t word, struct insn *insn)
{
    enum { WITH_CARRY = 0, CONDITIONAL_COMPARE = 2, CONDITIONAL_SELECT = 4 };
    bool sets_flags = bits(word, 29, 1);
    unsigned group = bits(word, 21, 4);
    if (!bits(word, 28, 1)) {
        bool is_logical = !bits(word, 24, 1);
        insn->flags_written = sets_flags && (!is_logical || bits(word, 30, 1)) ? FLAG_NZCV : 0;
    } else if (group == WITH_CARRY || group == CONDITIONAL_COMPARE || group == CONDITIONAL_SELECT) {
        insn->flags_read = FLAG_NZCV;
        insn->flags_written = sets_flags ? FLAG_NZCV : 0;
    } else if ((word & 0xffffc000) == 0xdac18000) {
        insn->kind = INSN_UNMOVABLE; /* paciasppc and its kin sign with the program counter */
    }
}

static void decode_floating(uint32_t word, struct insn *insn)
{
    if ((word & 0x5f200000) != 0x1e200000)
        return;
    insn->flags_read = bits(word, 10, 1) ? FLAG_NZCV : 0;                  /* fccmp, fcsel */
    insn->flags_written = bits(word, 10, 4) == 8 || bits(word, 10, 2) == 1 /* fcmp, fccmp */
                              ? FLAG_NZCV
                              : 0;
}

static bool is_exclusive(uint32_t word)
{
    return (word & 0x3fa00000) == 0x08000000 || /* one register */
           (word & 0xbfa00000) == 0x88200000 || /* a pair */
           (word & 0xbfa00000) == 0x89000000;   /* unprivileged */
}

static void decode_memory(uint32_t word, uint64_t address, struct insn *insn)
{
    if ((word & 0x3b000000) == 0x18000000) {
        insn->reference = REFERENCE_ACCESS;
        insn->target = relative(word, 5, 19, address);
        if (word >> 24 == 0xdc)
            *insn = (struct insn){.size = WORD_SIZE, .kind = INSN_INVALID, .is_suspect = true};
    } else if (is_exclusive(word)) {
        *(bits(word, 22, 1) ? &insn->flags_written : &insn->flags_read) = FLAG_EXCLUSIVE;
    }
}

static enum insn_kind hint_kind(unsigned number)
{
    enum { NOP = 0, PACIASP = 25, PACIBSP = 27, BTI_C = 34, BTI_J = 36, BTI_JC = 38, PACM = 39 };
    switch (number) {
    case NOP:
        return INSN_NOP;
    case PACIASP:
    case PACIBSP:
        return INSN_SIGN;
    case BTI_C:
    case BTI_J:
    case BTI_JC:
        return INSN_MARKER;
    case PACM: /* makes the next instruction sign with the program counter */
        return INSN_UNMOVABLE;
    default:
        return INSN_PLAIN;
    }
}

static void decode_system(uint32_t word, struct insn *insn)
{
    if ((word & 0xfffff01f) == 0xd503201f)
        insn->kind = (uint8_t)hint_kind(bits(word, 5, 7));
    else if ((word & 0xffffffe0) == 0xd53b4200 || (word & 0xffffff9f) == 0xd500401f)
        insn->flags_read = FLAG_NZCV; /* mrs Xt, nzcv; cfinv, xaflag, axflag */
}

static enum insn_kind exception_kind(uint32_t word)
{
    if ((word & 0xffe0001f) == 0xd4000001)
        return INSN_SYSTEM_CALL;
    bool is_trap = (word & 0xffe0001f) == 0xd4200000 || (word & 0xffe0001f) == 0xd4400000;
    return is_trap ? INSN_TRAP : INSN_INVALID; /* brk, hlt */
}

/* With or without authentication. */
static enum insn_kind indirect_kind(uint32_t word)
{
    if ((word & 0xfe9f0000) != 0xd61f0000 || bits(word, 12, 4) != 0)
        return INSN_INVALID;
    switch (bits(word, 21, 2)) {
    case 0:
        return INSN_INDIRECT_JUMP;
    case 1:
        return INSN_INDIRECT_CALL;
    case 2:
        /* retaasppcr depends on where the function started. */
        return bits(word, 11, 1) && field_d(word) != ZR ? INSN_UNMOVABLE : INSN_RETURN;
    default:
        return INSN_INVALID;
    }
}

static void set_branch(struct insn *insn, unsigned condition, uint64_t target)
{
    insn->kind = INSN_BRANCH;
    insn->condition = (uint16_t)condition;
    insn->target = target;
}

static void decode_control(uint32_t word, uint64_t address, struct insn *insn)
{
    unsigned test = bits(word, 31, 1) << 6 | (unsigned)field_d(word) << 1 | bits(word, 24, 1);
    if ((word & 0x7c000000) == 0x14000000) {
        insn->kind = bits(word, 31, 1) ? INSN_CALL : INSN_JUMP;
        insn->target = relative(word, 0, 26, address);
    } else if (word >> 24 == 0x54) {
        set_branch(insn, bits(word, 0, 4), relative(word, 5, 19, address));
        if (insn->condition >= ALWAYS)
            *insn = (struct insn){.size = WORD_SIZE, .kind = INSN_JUMP, .target = insn->target};
        else
            insn->flags_read = FLAG_NZCV;
    } else if ((word & 0x7e000000) == 0x34000000) {
        set_branch(insn, CONDITION_ZERO | test, relative(word, 5, 19, address));
    } else if ((word & 0x7e000000) == 0x36000000) {
        set_branch(insn, CONDITION_BIT | bits(word, 19, 5) << 7 | test,
                   relative(word, 5, 14, address));
    } else if (word >> 24 == 0xd5) {
        decode_system(word, insn);
    } else if (word >> 24 == 0xd4) {
        insn->kind = (uint8_t)exception_kind(word);
    } else if (word >> 25 == 0x6b) {
        insn->kind = (uint8_t)indirect_kind(word);
    } else if ((word & 0x7e000000) == 0x74000000) {
        /* Armv9.6's compare and branch: left where it is, and its target free of patches. */
        insn->kind = INSN_UNMOVABLE;
        insn->reference = REFERENCE_ADDRESS;
        insn->target = relative(word, 5, 9, address);
    } else {
        insn->kind = INSN_INVALID;
    }
    insn->is_suspect = insn->kind == INSN_INVALID;
}

static void decode_rare(uint32_t word, struct insn *insn)
{
    bool is_sve = bits(word, 25, 4) == 2, is_sme = (word & 0x9e000000) == 0x80000000;
    if ((word & 0xffa0fc0f) == 0x25a02000)
        insn->flags_read = FLAG_NZCV; /* ctermeq */
    if (is_sve || is_sme)
        return;
    insn->kind = word >> 16 == 0 ? INSN_TRAP : INSN_INVALID; /* udf */
    insn->is_suspect = true;
}

void a64_decode(struct code code, struct insn *insn)
{
    if (code.size < WORD_SIZE || code.address % WORD_SIZE != 0) {
        *insn = (struct insn){.size = 1, .kind = INSN_INVALID, .is_suspect = true};
        return;
    }
    *insn = (struct insn){.size = WORD_SIZE};
    uint32_t word = word_at(code, 0);
    unsigned group = bits(word, 25, 4);
    if ((group & 5) == 4)
        decode_memory(word, code.address, insn);
    else if ((group & 14) == 8)
        decode_immediate(word, code.address, insn);
    else if ((group & 14) == 10)
        decode_control(word, code.address, insn);
    else if ((group & 7) == 5)
        decode_register(word, insn);
    else if ((group & 7) == 7)
        decode_floating(word, insn);
    else
        decode_rare(word, insn);
}
