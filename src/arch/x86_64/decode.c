/* Zydis says what an instruction is. Nearly all of a program is a few thousand combinations of
 * prefix, opcode and ModRM byte, and those bytes settle everything but the operands' values, so
 * its answers are cached under them. That makes decoding about ten times faster. */
#include "arch/x86_64/x86_64.h"

#include <stdatomic.h>

enum { LONGEST_INSN = 15 };

/* Where an instruction's fields are and what it does, without their values. */
union shape {
    struct {
        uint64_t size : 4, kind : 4, reference : 2;
        uint64_t flags_read : 6, flags_written : 6;
        uint64_t displacement_offset : 4, immediate_offset : 4, immediate_size : 4;
        uint64_t condition : 5;
        uint64_t is_suspect : 1, is_shift : 1, has_modrm : 1;
    };
    uint64_t bits;
};

static void init_decoder(ZydisDecoder *decoder)
{
    ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool x86_decode_full(struct code code, struct full_insn *insn)
{
    ZydisDecoder decoder;
    init_decoder(&decoder);
    insn->address = code.address;
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &insn->head, insn->operands));
}

static enum insn_kind transfer_kind(const ZydisDecodedInstruction *z, enum insn_kind direct,
                                    enum insn_kind indirect)
{
    /* Intel and AMD disagree on what an operand-size prefix does to a branch. */
    bool is_narrow = (z->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !z->raw.rex.W;
    if (z->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || is_narrow)
        return INSN_UNMOVABLE;
    return z->raw.imm[0].is_relative ? direct : indirect;
}

static enum insn_kind kind_of(const ZydisDecodedInstruction *z)
{
    switch (z->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        /* The other hint opcodes are being given meanings. */
        return z->opcode == 0x90 || z->opcode == 0x1f ? INSN_NOP : INSN_PLAIN;
    case ZYDIS_MNEMONIC_ENDBR64:
        return INSN_MARKER;
    case ZYDIS_MNEMONIC_JMP:
        return transfer_kind(z, INSN_JUMP, INSN_INDIRECT_JUMP);
    case ZYDIS_MNEMONIC_CALL:
        return transfer_kind(z, INSN_CALL, INSN_INDIRECT_CALL);
    case ZYDIS_MNEMONIC_RET:
        return transfer_kind(z, INSN_RETURN, INSN_RETURN);
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
        return INSN_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return INSN_TRAP;
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return INSN_UNMOVABLE;
    default:
        return z->raw.imm[0].is_relative ? transfer_kind(z, INSN_BRANCH, INSN_UNMOVABLE)
                                         : INSN_PLAIN;
    }
}

static uint8_t pack_flags(ZydisAccessedFlagsMask mask)
{
    return (
        uint8_t)((mask & ZYDIS_CPUFLAG_CF ? FLAG_C : 0) | (mask & ZYDIS_CPUFLAG_PF ? FLAG_P : 0) |
                 (mask & ZYDIS_CPUFLAG_AF ? FLAG_A : 0) | (mask & ZYDIS_CPUFLAG_ZF ? FLAG_Z : 0) |
                 (mask & ZYDIS_CPUFLAG_SF ? FLAG_S : 0) | (mask & ZYDIS_CPUFLAG_OF ? FLAG_O : 0));
}

static void describe_flags(const ZydisDecodedInstruction *z, union shape *shape)
{
    const ZydisAccessedFlags *flags = z->cpu_flags;
    if (!flags || shape->kind == INSN_SYSTEM_CALL || shape->kind == INSN_TRAP)
        return; /* the kernel puts them back */
    shape->flags_read = pack_flags(flags->tested) & 0x3fU;
    shape->flags_written =
        pack_flags(flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & 0x3fU;
    /* With a count of zero, these leave the flags as they were. */
    ZydisInstructionCategory category = z->meta.category;
    bool is_shift = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
    bool is_by_one = z->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (z->opcode & 0xfe) == 0xd0;
    shape->is_shift = is_shift && z->raw.imm[0].size;
    if (category == ZYDIS_CATEGORY_STRINGOP || (is_shift && !shape->is_shift && !is_by_one))
        shape->flags_written = 0;
}

static void describe_memory(const ZydisDecodedInstruction *z, union shape *shape)
{
    if (!shape->has_modrm || z->raw.disp.size != 32 || shape->kind == INSN_NOP)
        return;
    shape->displacement_offset = z->raw.disp.offset & 15U;
    if (z->raw.modrm.mod != 0 || z->raw.modrm.rm != 5)
        shape->reference = REFERENCE_ABSOLUTE;
    else if (z->address_width != 64)
        shape->kind = INSN_UNMOVABLE;
    else
        shape->reference = z->mnemonic == ZYDIS_MNEMONIC_LEA ? REFERENCE_ADDRESS : REFERENCE_ACCESS;
}

__attribute__((noinline)) static union shape ask_zydis(struct code code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction z;
    init_decoder(&decoder);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes, code.size, &z)))
        return (union shape){.size = 1, .kind = INSN_INVALID, .is_suspect = true};
    union shape shape = {.bits = 0};
    shape.size = z.length & 15U;
    shape.kind = kind_of(&z) & 15;
    shape.has_modrm = (z.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0;
    shape.immediate_offset = z.raw.imm[0].offset & 15U;
    shape.immediate_size = z.raw.imm[0].size / 8U & 15U;
    bool is_zeros = z.length == 2 && z.opcode == 0 && z.raw.modrm.mod == 0 && z.raw.modrm.reg == 0;
    shape.is_suspect = is_zeros || z.meta.category == ZYDIS_CATEGORY_IO ||
                       z.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
                       (shape.kind != INSN_TRAP && (z.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED));
    if (shape.kind == INSN_BRANCH && z.opcode < 0xe0)
        shape.condition = z.opcode & 15;
    else if (shape.kind == INSN_BRANCH)
        shape.condition =
            (FIRST_SHORT_ONLY + (z.opcode & 3U) * 4 + (z.address_width == 32 ? 2 : 0)) & 31;
    describe_flags(&z, &shape);
    describe_memory(&z, &shape);
    return shape;
}

static inline union shape cached(_Atomic uint64_t *entry, struct code code)
{
    union shape shape = {.bits = atomic_load_explicit(entry, memory_order_relaxed)};
    if (shape.bits == 0) {
        shape = ask_zydis(code);
        if (shape.kind != INSN_INVALID)
            atomic_store_explicit(entry, shape.bits, memory_order_relaxed);
    }
    return shape;
}

/* Reads up to LONGEST_INSN bytes. */
__attribute__((always_inline)) static inline union shape cached_shape_of(struct code code)
{
    enum { PREFIXES = 4, OPCODES = PREFIXES * 2 * 2 * 256, MODRMS = 256 + 8 };
    static _Atomic uint64_t by_opcode[OPCODES * 2], by_modrm[OPCODES * 2][MODRMS];
    static const uint8_t prefixes[256] = {[0x66] = 1, [0xf2] = 2, [0xf3] = 3};
    /* More prefixes, longer opcodes, and nop, which REX.B turns into xchg. */
    static const bool needs_zydis[512] = {
        [0x26] = 1,  [0x2e] = 1,  [0x36] = 1,  [0x3e] = 1,  [0x40] = 1,  [0x41] = 1,  [0x42] = 1,
        [0x43] = 1,  [0x44] = 1,  [0x45] = 1,  [0x46] = 1,  [0x47] = 1,  [0x48] = 1,  [0x49] = 1,
        [0x4a] = 1,  [0x4b] = 1,  [0x4c] = 1,  [0x4d] = 1,  [0x4e] = 1,  [0x4f] = 1,  [0x62] = 1,
        [0x64] = 1,  [0x65] = 1,  [0x66] = 1,  [0x67] = 1,  [0x8c] = 1,  [0x8e] = 1,  [0x8f] = 1,
        [0x90] = 1,  [0xc4] = 1,  [0xc5] = 1,  [0xf0] = 1,  [0xf2] = 1,  [0xf3] = 1,  [0x10f] = 1,
        [0x11a] = 1, [0x11b] = 1, [0x120] = 1, [0x121] = 1, [0x122] = 1, [0x123] = 1, [0x138] = 1,
        [0x13a] = 1,
    };
    /* Each instruction's start waits for the last one's size, so the bytes are loaded only once. */
    uint64_t bytes = load_u64(code.bytes);
    unsigned prefix = prefixes[bytes & 0xff];
    if (__builtin_expect(prefix != 0, false))
        bytes >>= 8;
    unsigned has_rex = (bytes & 0xf0) == 0x40, is_wide = has_rex & (unsigned)bytes >> 3;
    bytes >>= 8 * has_rex;
    unsigned is_escaped = (bytes & 0xff) == 0x0f;
    bytes >>= 8 * is_escaped;
    unsigned opcode = is_escaped << 8 | (bytes & 0xff), modrm = bytes >> 8 & 0xff;
    if (needs_zydis[opcode])
        return ask_zydis(code);
    unsigned key = (prefix << 2 | has_rex << 1 | is_wide) << 9 | opcode;
    union shape shape = cached(&by_opcode[key], code);
    if (!shape.has_modrm)
        return shape;
    /* A SIB byte without a base register brings a displacement. */
    if (__builtin_expect((bytes & 0x07c700) == 0x050400, false))
        return cached(&by_modrm[key][256 + (modrm >> 3)], code);
    return cached(&by_modrm[key][modrm], code);
}

__attribute__((noinline)) static union shape shape_near_end(struct code code)
{
    uint8_t padded[LONGEST_INSN] = {0};
    for (size_t i = 0; i < code.size; i++)
        padded[i] = code.bytes[i];
    union shape shape = cached_shape_of((struct code){padded, code.address, sizeof padded});
    return shape.size <= code.size ? shape : ask_zydis(code);
}

__attribute__((always_inline)) static inline union shape shape_of(struct code code)
{
    return code.size < LONGEST_INSN ? shape_near_end(code) : cached_shape_of(code);
}

static inline void fill_in(union shape shape, struct code code, struct insn *insn)
{
    *insn = (struct insn){
        .condition = shape.condition,
        .size = shape.size,
        .kind = shape.kind,
        .reference = shape.reference,
        .flags_read = shape.flags_read,
        .flags_written = shape.flags_written,
        .is_suspect = shape.is_suspect,
    };
    uint64_t next = code.address + shape.size;
    const uint8_t *immediate = code.bytes + shape.immediate_offset;
    if (shape.reference != REFERENCE_NONE)
        insn->target = (uint64_t)(int32_t)load_u32(code.bytes + shape.displacement_offset) +
                       (shape.reference == REFERENCE_ABSOLUTE ? 0 : next);
    if (shape.immediate_size == 0)
        return;
    if (insn_is_direct(insn))
        insn->target = next + (uint64_t)(shape.immediate_size == 1 ? (int8_t)*immediate
                                                                   : (int32_t)load_u32(immediate));
    else if (shape.immediate_size >= 4)
        insn->constant = shape.immediate_size == 4 ? load_u32(immediate) : load_u64(immediate);
    else if (shape.is_shift && *immediate % 32 == 0)
        insn->flags_written = 0;
}

void x86_decode(struct code code, struct insn *insn)
{
    fill_in(shape_of(code), code, insn);
}

void x86_decode_afresh(struct code code, struct insn *insn)
{
    fill_in(ask_zydis(code), code, insn);
}

size_t x86_skip_plain(struct code code, bool has_absolute_addresses)
{
    /* REFERENCE_ABSOLUTE is the lower bit of `reference`, and a long immediate has 4 or 8 bytes. */
    static const union shape RELATIVE = {.kind = 15, .reference = 2, .is_suspect = true},
                             ABSOLUTE = {.reference = 1, .immediate_size = 12};
    uint64_t stops = RELATIVE.bits | (has_absolute_addresses ? ABSOLUTE.bits : 0);
    size_t at = 0;
    while (code.size - at >= LONGEST_INSN) {
        union shape shape = shape_of(code_from(code, at));
        if (shape.bits & stops)
            break;
        at += shape.size;
    }
    return at;
}

unsigned x86_displacement_offset(struct code code)
{
    return shape_of(code).displacement_offset;
}

bool x86_has_modrm(struct code code)
{
    return shape_of(code).has_modrm;
}
