/* Splits an instruction at the fields of its encoding (Intel SDM, volume 2, chapter 2). */
#include "arch/x86_64/x86_64.h"
#include "base/memory.h"

enum {
    ESCAPED = 0x100,
    WIDE = 1 << 12,
    IN_MEMORY = 1 << 13,
    EXTENSION_SHIFT = 14,
    PREFIX_SHIFT = 17
};

/* Leaves `*at` behind the opcode. The result has the opcode, its map, the prefixes and WIDE. */
static uint32_t read_opcode(const uint8_t **at, const uint8_t *end, uint32_t *registers)
{
    static const uint8_t PREFIXES[256] = {
        [0x66] = 1,  [0xf3] = 2,  [0xf2] = 4,  [0xf0] = 8,  [0x64] = 16, [0x65] = 16,
        [0x26] = 32, [0x2e] = 32, [0x36] = 32, [0x3e] = 32, [0x67] = 32};
    const uint8_t *p = *at;
    uint32_t opcode = 0;
    for (; p + 1 < end && PREFIXES[*p]; p++)
        opcode |= (uint32_t)PREFIXES[*p] << PREFIX_SHIFT;
    if (p + 1 < end && (*p & 0xf0) == 0x40) {
        opcode |= *p & 8 ? WIDE : 0;
        *registers = *p++ & 7U;
    }
    unsigned vex_size = *p == 0xc5 ? 2 : *p == 0xc4 ? 3 : *p == 0x62 ? 4 : 0;
    if (vex_size && p + vex_size < end) {
        uint8_t last = p[MINIMUM(vex_size - 1, 2)];
        opcode |= (vex_size == 2 ? 1U : p[1] & 3U) * ESCAPED | (64U + (last & 7U)) << PREFIX_SHIFT;
        *registers = last >> 3;
        p += vex_size;
    } else if (*p == 0x0f && p + 1 < end) {
        unsigned map = p + 2 >= end ? 1 : p[1] == 0x38 ? 2 : p[1] == 0x3a ? 3 : 1;
        opcode |= map * ESCAPED;
        p += MINIMUM(map, 2);
    }
    *at = p + 1;
    return opcode | *p;
}

/* Whether the middle field of the ModRM byte is part of the opcode. */
static bool is_group(unsigned opcode)
{
    unsigned pair = opcode & ~1U;
    return (opcode & ~3U) == 0x80 || (opcode & ~3U) == 0xd0 || (opcode & ~7U) == 0xd8 ||
           pair == 0xc0 || pair == 0xf6 || pair == 0xfe || (opcode & ~3U) == ESCAPED + 0x70 ||
           opcode == ESCAPED + 0xba;
}

static uint64_t read_signed(const uint8_t *bytes, size_t size)
{
    return size == 1   ? (uint64_t)(int8_t)*bytes
           : size == 2 ? (uint64_t)(int16_t)load_u16(bytes)
           : size == 4 ? (uint64_t)(int32_t)load_u32(bytes)
           : size == 8 ? load_u64(bytes)
                       : 0;
}

/* Returns where the immediate starts. */
static const uint8_t *read_modrm(const uint8_t *at, const uint8_t *end, struct insn_tokens *tokens)
{
    uint8_t modrm = *at++, mod = modrm >> 6, base = modrm & 7;
    if (is_group(tokens->operation & 0x3ff))
        tokens->operation |= (modrm >> 3 & 7U) << EXTENSION_SHIFT;
    bool extends_base = tokens->registers & 1;
    tokens->registers = tokens->registers << 8 | (modrm & 0x3fU);
    if (mod == 3)
        return at;
    tokens->operation |= IN_MEMORY;
    if (base == RSP && at < end) {
        tokens->registers = tokens->registers << 8 | *at;
        base = *at++ & 7;
    }
    size_t size = mod == 1 ? 1 : mod == 2 || base == RBP ? 4 : 0;
    size = MINIMUM(size, (size_t)(end - at));
    tokens->displacement = read_signed(at, size);
    tokens->uses_stack =
        !extends_base && (base == RSP || (base == RBP && mod && (int64_t)tokens->displacement < 0));
    return at + size;
}

void x86_tokenize(struct code code, const struct insn *insn, struct insn_tokens *tokens)
{
    *tokens = (struct insn_tokens){0};
    if (insn_is_direct(insn) || insn->kind == INSN_INVALID) {
        tokens->operation = 0xffff0000U | (uint32_t)insn->kind << 8 | insn->condition >> 1;
        return;
    }
    const uint8_t *at = code.bytes, *end = at + insn->size;
    tokens->operation = read_opcode(&at, end, &tokens->registers);
    unsigned opcode = tokens->operation & 0x3ff;
    bool pushes_or_pops = (opcode & ~15U) == 0x50;
    if (pushes_or_pops || (opcode & ~15U) == 0xb0) {
        tokens->registers = tokens->registers << 3 | (opcode & 7);
        tokens->operation &= ~7U;
    } else if (at < end && x86_has_modrm(code)) {
        at = read_modrm(at, end, tokens);
    }
    tokens->immediate = read_signed(at, (size_t)(end - at));
    if (insn->reference >= REFERENCE_ADDRESS)
        tokens->displacement = 0;
    /* The size of an immediate does not change what the instruction does. */
    if (opcode == 0x83)
        tokens->operation ^= 0x83 ^ 0x81;
    bool adjusts_stack = (opcode & ~2U) == 0x81 && !(tokens->operation & IN_MEMORY) &&
                         (tokens->registers & 0x107) == RSP;
    tokens->only_moves =
        pushes_or_pops || adjusts_stack ||
        ((opcode & ~2U) == 0x89 && (tokens->uses_stack || !(tokens->operation & IN_MEMORY)));
}
