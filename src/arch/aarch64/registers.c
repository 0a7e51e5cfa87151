/* What instructions do with the general registers. Common classes are known exactly; any other is
 * taken to read and change every register that one of its fields could name. */
#include "arch/aarch64/aarch64.h"

struct fields {
    uint32_t d, n, m, a; /* a bit each */
};

static struct register_access immediate_access(uint32_t word, struct fields f)
{
    enum { MOVE_WIDE = 5, BITFIELD = 6, EXTRACT = 7 };
    unsigned group = bits(word, 23, 3), opcode = bits(word, 29, 2);
    uint32_t read = group < 2 || group == MOVE_WIDE ? 0 : group == EXTRACT ? f.n | f.m : f.n;
    bool inserts = (group == MOVE_WIDE && opcode == 3) || (group == BITFIELD && opcode == 1);
    return (struct register_access){read | (inserts ? f.d : 0), f.d, f.d};
}

static struct register_access register_access(uint32_t word, struct fields f)
{
    if ((word & 0x1fe00000) == 0x1a400000) /* ccmp */
        return (struct register_access){f.n | (bits(word, 11, 1) ? 0 : f.m), 0, 0};
    if ((word & 0x1fe00000) == 0x1a000000 && bits(word, 10, 6) != 0) /* rmif, setf, addpt */
        return (struct register_access){f.n | f.m, 0, f.d};
    if ((word & 0x5fe00000) == 0x5ac00000) { /* one source; pointer authentication has more */
        uint32_t more = field_m(word) ? f.d | 1U << 15 | LINKER_REGISTERS | 1U << LR : 0;
        return (struct register_access){f.n | more, more ? 0 : f.d, f.d | more};
    }
    return (struct register_access){f.n | f.m | (bits(word, 24, 5) == 0x1b ? f.a : 0), f.d, f.d};
}

static struct register_access transfer(uint32_t word, uint32_t address, uint32_t data, bool loads,
                                       uint32_t updated)
{
    if (bits(word, 26, 1)) /* of vector registers */
        data = 0;
    return loads ? (struct register_access){address, data, data | updated}
                 : (struct register_access){address | data, 0, updated};
}

static struct register_access single_access(uint32_t word, struct fields f)
{
    bool is_scaled = bits(word, 24, 1), has_more = !is_scaled && bits(word, 21, 1);
    if (has_more && bits(word, 10, 2) == 0) { /* atomics; ld64b and st64b take eight registers */
        uint32_t data = bits(word, 15, 1) && bits(word, 12, 1) ? f.d * 0xff : f.d;
        return (struct register_access){f.n | f.m | data, 0, f.m | data};
    }
    if (has_more && bits(word, 10, 1)) /* ldraa */
        return (struct register_access){f.n, f.d, f.d | f.n};
    bool is_prefetch = bits(word, 30, 2) == 3 && bits(word, 22, 2) == 2;
    return transfer(word, f.n | (has_more ? f.m : 0), f.d, bits(word, 22, 2) != 0 && !is_prefetch,
                    !is_scaled && bits(word, 10, 1) ? f.n : 0);
}

static struct register_access memory_access(uint32_t word, struct fields f)
{
    if (bits(word, 27, 3) == 7)
        return single_access(word, f);
    if (bits(word, 27, 3) == 5)
        return transfer(word, f.n, f.d | f.a, bits(word, 22, 1), bits(word, 23, 1) ? f.n : 0);
    if ((word & 0x3b000000) == 0x18000000) /* a literal */
        return transfer(word, 0, word >> 24 == 0xd8 ? 0 : f.d, true, 0);
    if ((word & 0xbe000000) == 0x0c000000) /* vector structures */
        return bits(word, 23, 1) ? (struct register_access){f.n | f.m, 0, f.n}
                                 : (struct register_access){f.n, 0, 0};
    bool is_ordered = (word & 0x3f000000) == 0x08000000, is_casp = (word & 0x80a00000) == 0x200000;
    uint32_t data = f.d | f.m | f.a | (!is_ordered || is_casp ? (f.d | f.m) << 1 : 0);
    return (struct register_access){f.n | data, 0, data | (is_ordered ? 0 : f.n)};
}

static struct register_access system_access(uint32_t word, struct fields f)
{
    if ((word & 0xffffff1f) == 0xd503241f || word == 0xd503201f) /* bti, nop */
        return (struct register_access){0};
    if ((word & 0xfffff01f) == 0xd503201f) {
        uint32_t used = bits(word, 8, 4) == 3 ? 1U << LR : LINKER_REGISTERS | 1U << LR;
        return (struct register_access){used, 0, used};
    }
    if ((word & 0xfff00000) == 0xd5300000) /* mrs */
        return (struct register_access){0, f.d, f.d};
    return (struct register_access){f.d * 3, 0, bits(word, 21, 3) ? f.d * 3 : 0};
}

static struct register_access control_access(uint32_t word, struct fields f)
{
    enum { SYSTEM_CALL_REGISTERS = 0x1ff };
    if ((word & 0x7c000000) == 0x14000000)
        return (struct register_access){0, 0, bits(word, 31, 1) << LR};
    if (word >> 24 == 0x54)
        return (struct register_access){0};
    if ((word & 0x7c000000) == 0x34000000)
        return (struct register_access){f.d, 0, 0};
    if (word >> 24 == 0xd5)
        return system_access(word, f);
    if (word >> 24 == 0xd4)
        return field_d(word) ? (struct register_access){SYSTEM_CALL_REGISTERS, 0, 1}
                             : (struct register_access){0};
    if (word >> 25 == 0x6b)
        return (struct register_access){f.n | (bits(word, 11, 1) ? f.d | 1U << LR : 0), 0,
                                        bits(word, 21, 1) << LR};
    return (struct register_access){UINT32_MAX, 0, 0};
}

static struct register_access vector_access(uint32_t word, struct fields f)
{
    bool converts = (word & 0x5f000000) == 0x1e000000 && (!bits(word, 21, 1) || !bits(word, 10, 6));
    bool copies = (word & 0x9fe08400) == 0x0e000400;
    if (!converts && !copies)
        return (struct register_access){0};
    /* scvtf, ucvtf and one direction of fmov; dup and ins. */
    bool is_inward = converts ? bits(word, 17, 2) == 1 || bits(word, 16, 3) == 7
                              : bits(word, 11, 4) == 1 || bits(word, 11, 4) == 3;
    return (struct register_access){is_inward ? f.n : 0, 0, is_inward ? 0 : f.d};
}

static struct register_access word_access(uint32_t word)
{
    enum { SME_SELECTORS = 0xff00 }; /* w8 to w15 */
    struct fields f = {1U << field_d(word), 1U << field_n(word), 1U << field_m(word),
                       1U << bits(word, 10, 5)};
    unsigned group = bits(word, 25, 4);
    if ((group & 5) == 4)
        return memory_access(word, f);
    if ((group & 14) == 8)
        return immediate_access(word, f);
    if ((group & 14) == 10)
        return control_access(word, f);
    if ((group & 7) == 5)
        return register_access(word, f);
    if ((group & 7) == 7)
        return vector_access(word, f);
    return (struct register_access){f.d | f.n | f.m | SME_SELECTORS, 0, f.d};
}

struct register_access a64_register_access(struct code code)
{
    const uint32_t general = ~(1U << SP);
    struct register_access access = word_access(word_at(code, 0));
    return (struct register_access){access.read & general, access.overwritten & general,
                                    access.changed & general};
}

static bool gives_constant(struct code code, const struct register_values *values,
                           uint64_t *constant)
{
    uint32_t word = word_at(code, 0);
    if (is_adr(word) || is_adrp(word))
        *constant = adr_value(word, code.address);
    else if (is_add_immediate(word) && (values->known >> field_n(word) & 1))
        *constant = values->values[field_n(word)] + added_immediate(word);
    else if (is_move(word) && bits(word, 31, 1) && (values->known >> field_m(word) & 1))
        *constant = values->values[field_m(word)];
    else
        return false;
    return true;
}

void a64_track_registers(struct code code, struct register_values *values)
{
    values->written = values->known = 0;
    for (; code.size >= WORD_SIZE; code = code_from(code, WORD_SIZE)) {
        uint64_t constant;
        bool is_constant = gives_constant(code, values, &constant);
        uint32_t changed = a64_register_access(code).changed;
        values->written |= changed;
        values->known &= ~changed;
        if (is_constant) {
            values->known |= changed;
            values->values[field_d(word_at(code, 0))] = constant;
        }
    }
}

enum register_use a64_first_use(struct code code, uint8_t reg)
{
    for (; code.size >= WORD_SIZE; code = code_from(code, WORD_SIZE)) {
        struct register_access access = a64_register_access(code);
        if (access.read >> reg & 1)
            return USE_READ;
        if (access.overwritten >> reg & 1)
            return USE_OVERWRITTEN;
    }
    return USE_NONE;
}

static bool moves_stack_pointer(uint32_t word, const struct insn *insn)
{
    bool is_memory = (bits(word, 25, 4) & 5) == 4;
    return (word_access(word).changed >> SP & 1) &&
           (is_memory ? field_n(word) == SP : !insn->flags_written);
}

/* What would take several instructions in a copy is not inlined either. */
bool a64_uses_frame(struct code code)
{
    for (; code.size >= WORD_SIZE; code = code_from(code, WORD_SIZE)) {
        uint32_t word = word_at(code, 0);
        struct insn insn;
        a64_decode(code, &insn);
        if (insn.kind == INSN_RETURN)
            return word != 0xd65f03c0;
        struct register_access access = word_access(word);
        if (((access.read | access.changed) >> LR & 1) || moves_stack_pointer(word, &insn) ||
            (insn.reference != REFERENCE_NONE && !is_adrp(word)))
            return true;
    }
    return false;
}

/* The comparison borrows x30, which only a call is about to overwrite. */
bool a64_can_promote(struct code transfer)
{
    uint32_t word = word_at(transfer, 0);
    return (word & 0xfffffc1f) == 0xd63f0000 && field_n(word) < LR;
}

/* Looks at the first few instructions, where code that finds data at its return address reads
 * through x30 or steps it. */
static bool uses_link_register(struct code callee)
{
    enum { INSNS_EXAMINED = 8 };
    for (unsigned i = 0; i < INSNS_EXAMINED && callee.size >= WORD_SIZE;
         i++, callee = code_from(callee, WORD_SIZE)) {
        struct insn insn;
        a64_decode(callee, &insn);
        if (insn.kind >= INSN_JUMP)
            return false;
        uint32_t word = word_at(callee, 0);
        bool is_memory = (bits(word, 25, 4) & 5) == 4 && insn.reference == REFERENCE_NONE;
        if (field_n(word) == LR && (is_memory || (is_add_immediate(word) && field_d(word) == LR)))
            return true;
        if (a64_register_access(callee).overwritten >> LR & 1)
            return false;
    }
    return false;
}

/* Looks along the fall-through path for a store over the link register in the frame record. */
static bool changes_saved_link_register(struct code callee)
{
    enum { INSNS_EXAMINED = 48, FP = 29 };
    bool has_record = false, is_record_at_sp = false;
    for (unsigned i = 0; i < INSNS_EXAMINED && callee.size >= WORD_SIZE;
         i++, callee = code_from(callee, WORD_SIZE)) {
        struct insn insn;
        a64_decode(callee, &insn);
        uint32_t word = word_at(callee, 0);
        if (insn.kind >= INSN_JUMP && insn.kind != INSN_BRANCH)
            return false;
        bool stores_at_8 = (word & 0xfffffc00) == 0xf9000400; /* str REGISTER, [BASE, 8] */
        if (stores_at_8 &&
            ((has_record && field_n(word) == FP) || (is_record_at_sp && field_n(word) == SP)))
            return true;
        if (is_add_immediate(word) && field_d(word) == FP && field_n(word) == SP) {
            has_record = true;
            is_record_at_sp = added_immediate(word) == 0;
        } else if (field_d(word) == SP ||
                   (field_n(word) == SP && (word & 0x3b800000) == 0x29800000)) {
            is_record_at_sp = false;
        }
    }
    return false;
}

bool a64_touches_return_address(struct code callee)
{
    return uses_link_register(callee) || changes_saved_link_register(callee);
}
