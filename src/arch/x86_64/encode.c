/* Encodes ops. Added code steps over the red zone before it pushes anything. */
#include "arch/x86_64/x86_64.h"

#include <assert.h>

enum { LONGEST_OP = 48 };

struct emitter {
    uint8_t *out;
    uint64_t address;
    uint32_t size;
};

static void put_bytes(struct emitter *e, const void *bytes, size_t size)
{
    memcpy(e->out + e->size, bytes, size);
    e->size += (uint32_t)size;
}
#define PUT(e, literal) put_bytes((e), (literal), sizeof(literal) - 1)

static void put_u8(struct emitter *e, unsigned value)
{
    e->out[e->size++] = (uint8_t)value;
}

static void put_u32(struct emitter *e, uint64_t value)
{
    store_u32(e->out + e->size, (uint32_t)value);
    e->size += 4;
}

static void put_distance_8(struct emitter *e, uint64_t target)
{
    put_u8(e, (unsigned)(target - (e->address + e->size + 1)));
}

static void put_distance_32(struct emitter *e, uint64_t target)
{
    put_u32(e, target - (e->address + e->size + 4));
}

static void skip_red_zone(struct emitter *e)
{
    PUT(e, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp), %rsp */
}

static void put_jump(struct emitter *e, uint64_t target, enum x86_form form)
{
    put_u8(e, form == FORM_SHORT ? 0xeb : 0xe9);
    (form == FORM_SHORT ? put_distance_8 : put_distance_32)(e, target);
}

static void put_jcc(struct emitter *e, unsigned condition, uint64_t target, enum x86_form form)
{
    if (form == FORM_NEAR)
        put_u8(e, 0x0f);
    put_u8(e, (form == FORM_SHORT ? 0x70 : 0x80) | condition);
    (form == FORM_SHORT ? put_distance_8 : put_distance_32)(e, target);
}

static void put_call(struct emitter *e, uint64_t target)
{
    put_u8(e, 0xe8);
    put_distance_32(e, target);
}

/* The opcode byte of a conditional branch, after its prefixes and escape. */
static const uint8_t *branch_opcode(const uint8_t *branch)
{
    while ((*branch & 0xf0) != 0x70 && (*branch & 0xf0) != 0x80 && (*branch & 0xf0) != 0xe0)
        branch++;
    return branch;
}

bool x86_can_invert(const uint8_t *branch)
{
    return *branch_opcode(branch) < 0xe0;
}

static void encode_branch(struct emitter *e, const struct op *op)
{
    if (x86_can_invert(op->code)) {
        put_jcc(e, (*branch_opcode(op->code) & 15U) ^ (op->options & OPTION_INVERTED ? 1 : 0),
                op->target, op->form);
        return;
    }
    put_bytes(e, op->code, op->size - 1);
    if (op->form == FORM_SHORT) {
        put_distance_8(e, op->target);
        return;
    }
    PUT(e, "\x02\xeb\x05"); /* loop and jrcxz are short, so they hop to a jump that is not */
    put_jump(e, op->target, FORM_NEAR);
}

static void encode_relocated(struct emitter *e, const struct op *op)
{
    put_bytes(e, op->code, op->size);
    store_u32(e->out + x86_displacement_offset((struct code){op->code, 0, op->size}),
              (uint32_t)(op->target - (e->address + op->size)));
}

static void put_indexed(struct emitter *e, unsigned reg, const struct table_jump *jump,
                        unsigned scale_bits, uint64_t displacement, bool is_zero)
{
    bool has_base = jump->base != NO_REGISTER;
    bool has_displacement = !is_zero || !has_base || (jump->base & 7) == RBP;
    put_u8(e, (has_base && has_displacement ? 0x84 : 0x04) | (reg & 7) << 3);
    put_u8(e, scale_bits << 6 | (jump->index & 7U) << 3 | (has_base ? jump->base & 7U : 5));
    if (has_displacement)
        put_u32(e, displacement);
}

static void compare_index(struct emitter *e, const struct op *op)
{
    put_u8(e, 0x48 | op->jump->index >> 3);
    put_u8(e, op->value < 128 ? 0x83 : 0x81);
    put_u8(e, 0xf8 | (op->jump->index & 7U)); /* cmp $value, index */
    op->value < 128 ? put_u8(e, op->value) : put_u32(e, op->value);
}

static void encode_table_guard(struct emitter *e, const struct op *op)
{
    compare_index(e, op);
    put_jcc(e, NOT_BELOW, op->target, FORM_NEAR);
}

static struct full_insn table_load_of(const struct op *op)
{
    struct full_insn load;
    bool decoded = x86_decode_full((struct code){op->code, op->origin, op->size}, &load);
    assert(decoded);
    return load;
}

static unsigned indexed_rex(const struct table_jump *jump)
{
    return (unsigned)(jump->index >> 3) << 1 | (jump->base != NO_REGISTER && jump->base >= R8);
}

/* cmp $value, with the operand of the original's load. */
static void compare_entry(struct emitter *e, const struct op *op)
{
    struct full_insn load = table_load_of(op);
    int64_t displacement = load.operands[load.head.mnemonic != ZYDIS_MNEMONIC_JMP].mem.disp.value;
    bool is_wide = op->jump->format.entry_size == 8;
    unsigned rex = (is_wide ? 8U : 0) | indexed_rex(op->jump);
    if (rex)
        put_u8(e, 0x40 | rex);
    put_u8(e, 0x81);
    put_indexed(e, 7, op->jump, is_wide ? 3 : 2, (uint64_t)displacement, displacement == 0);
    put_u32(e, op->value);
}

static void put_guard_branch(struct emitter *e, const struct op *op)
{
    put_jcc(e, op->options & OPTION_INVERTED ? NOT_EQUAL : EQUAL, op->target, op->form);
}

static void encode_case_guard(struct emitter *e, const struct op *op)
{
    (op->options & OPTION_BY_ENTRY ? compare_entry : compare_index)(e, op);
    put_guard_branch(e, op);
}

static void encode_table_load(struct emitter *e, const struct op *op)
{
    const struct table_jump *jump = op->jump;
    struct full_insn load = table_load_of(op);
    bool is_jump = load.head.mnemonic == ZYDIS_MNEMONIC_JMP;
    bool is_relative = jump->new_format.anchor == ANCHOR_TABLE;
    uint64_t displacement =
        (uint64_t)load.operands[!is_jump].mem.disp.value + op->target - jump->table;
    unsigned reg = is_jump ? 4 : x86_register_number(load.operands[0].reg.value);
    unsigned high_base = jump->base != NO_REGISTER && jump->base >= R8;
    unsigned rex = (is_jump ? 0 : 8U) | (reg >> 3) << 2 | indexed_rex(jump);
    if (load.head.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
        put_u8(e, 0x3e);
    if (rex)
        put_u8(e, 0x40 | rex);
    put_u8(e, is_jump ? 0xff : is_relative ? 0x63 : 0x8b);
    put_indexed(e, reg, jump, is_relative ? 2 : 3, displacement, false);
    if (is_relative && jump->format.anchor == ANCHOR_NONE) {
        put_u8(e, 0x48 | (reg >> 3) * 6 | high_base);
        put_u8(e, 0x8d); /* lea 0(base,reg), reg */
        put_u8(e, 0x44 | (reg & 7) << 3);
        put_u8(e, (reg & 7) << 3 | (jump->base & 7U));
        put_u8(e, 0);
    }
}

static void encode_count(struct emitter *e, const struct op *op)
{
    bool keeps_flags = op->options & OPTION_KEEP_FLAGS, is_atomic = op->options & OPTION_ATOMIC;
    if (keeps_flags)
        skip_red_zone(e);
    if (keeps_flags && !is_atomic) {
        PUT(e, "\x50\x48\x8b\x05"); /* push %rax; mov counter, %rax */
        put_distance_32(e, op->target);
        PUT(e, "\x48\x8d\x40\x01\x48\x89\x05"); /* lea 1(%rax), %rax; mov %rax, counter */
        put_distance_32(e, op->target);
        PUT(e, "\x58");
    } else {
        if (keeps_flags)
            PUT(e, "\x9c"); /* pushfq */
        if (is_atomic)
            PUT(e, "\xf0");
        PUT(e, "\x48\xff\x05"); /* incq counter */
        put_distance_32(e, op->target);
        if (keeps_flags)
            PUT(e, "\x9d");
    }
    if (keeps_flags)
        PUT(e, "\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* lea 128(%rsp), %rsp */
}

/* Pushes the operand of an indirect jump or call: the same bytes with another opcode extension. */
static void push_destination(struct emitter *e, const struct op *op)
{
    const uint8_t *at = op->code, *end = at + op->size;
    uint8_t rex = 0;
    for (; *at != 0xff; at++) {
        rex = (*at & 0xf0) == 0x40 ? *at : 0;
        if (*at == 0x64 || *at == 0x65 || *at == 0x67)
            put_u8(e, *at);
    }
    if (rex)
        put_u8(e, rex);
    put_u8(e, 0xff);
    unsigned mod = at[1] >> 6, rm = at[1] & 7U, push = 6 << 3;
    if (mod != 3 && rm == 4 && (at[2] & 7) == RSP && !(rex & 1)) {
        int32_t displacement = mod == 0 ? 0 : mod == 1 ? (int8_t)at[3] : (int32_t)load_u32(at + 3);
        put_u8(e, 0x84 | push);
        put_u8(e, at[2]);
        put_u32(e, (uint64_t)displacement + RED_ZONE);
        return;
    }
    put_u8(e, mod << 6 | push | rm);
    if (mod == 0 && rm == 5)
        put_distance_32(e, op->origin + op->size + (uint64_t)(int32_t)load_u32(at + 2));
    else
        put_bytes(e, at + 2, (size_t)(end - at - 2));
}

/* cmp with the operand of an indirect jump or call: 81 /7 for an immediate, or 39 /r for r11. */
static void compare_destination(struct emitter *e, const struct op *op, bool is_with_r11)
{
    static const uint8_t jump_through_got[] = {0xff, 0x25};
    const uint8_t *at = op->value ? jump_through_got : op->code;
    uint8_t rex = 0;
    for (; *at != 0xff; at++)
        rex = (*at & 0xf0) == 0x40 ? *at & 3 : 0;
    put_u8(e, (is_with_r11 ? 0x4cU : 0x48U) | rex);
    put_u8(e, is_with_r11 ? 0x39 : 0x81);
    put_u8(e, (at[1] & 0xc7U) | (is_with_r11 ? 3U : 7U) << 3);
    if ((at[1] & 0xc7) == 5) {
        uint32_t distance = op->value ? op->value : op->size + load_u32(at + 2);
        put_distance_32(e, op->origin + (uint64_t)(int32_t)distance - (is_with_r11 ? 0 : 4));
    } else {
        put_bytes(e, at + 2, (size_t)(op->code + op->size - at - 2));
    }
    if (!is_with_r11)
        put_u32(e, op->expected);
}

static void encode_promotion_guard(struct emitter *e, const struct op *op)
{
    if (op->options & OPTION_RELATIVE) {
        PUT(e, "\x4c\x89\x5c\x24\xf8\x4c\x8d\x1d"); /* mov %r11, -8(%rsp); lea expected, %r11 */
        put_distance_32(e, op->expected);
        compare_destination(e, op, true);
        PUT(e, "\x4c\x8b\x5c\x24\xf8"); /* mov -8(%rsp), %r11 */
    } else {
        compare_destination(e, op, false);
    }
    put_guard_branch(e, op);
}

/* The runtime's routines return with the stack pointer back in its place. */
static void encode_runtime_call(struct emitter *e, const struct op *op)
{
    if (!(op->options & OPTION_AFTER_CALL))
        skip_red_zone(e);
    if (op->kind == OP_PROFILE_TARGET) {
        push_destination(e, op);
        put_u8(e, 0x68);
        put_u32(e, op->value);
    }
    put_call(e, op->target);
}

static void encode(struct emitter *e, const struct op *op)
{
    switch ((enum op_kind)op->kind) {
    case OP_RELOCATE:
        encode_relocated(e, op);
        break;
    case OP_BRANCH:
        encode_branch(e, op);
        break;
    case OP_CALL:
        put_call(e, op->target);
        break;
    case OP_CALL_GOT:
    case OP_JUMP_GOT:
        put_u8(e, 0xff);
        put_u8(e, op->kind == OP_CALL_GOT ? 0x15 : 0x25);
        put_distance_32(e, op->target);
        break;
    case OP_TABLE_GUARD:
        encode_table_guard(e, op);
        break;
    case OP_TABLE_LOAD:
        encode_table_load(e, op);
        break;
    case OP_JUMP:
        put_jump(e, op->target, op->form);
        break;
    case OP_CASE_GUARD:
        encode_case_guard(e, op);
        break;
    case OP_PROMOTION_GUARD:
        encode_promotion_guard(e, op);
        break;
    case OP_MARKER:
        PUT(e, "\xf3\x0f\x1e\xfa");
        break;
    case OP_NOP:
        put_u8(e, 0x90);
        break;
    case OP_COUNT:
        encode_count(e, op);
        break;
    case OP_PROFILE_TARGET:
    case OP_CHECK_FORK:
        encode_runtime_call(e, op);
        break;
    case OP_COPY:
    case OP_ALIGN:
        assert(false && "shared code encodes these");
    }
}

void x86_encode(const struct op *op, uint64_t address, uint8_t *out)
{
    encode(&(struct emitter){out, address, 0}, op);
}

uint32_t x86_op_size(const struct op *op)
{
    if (op->kind == OP_RELOCATE)
        return op->size;
    if (op->kind == OP_CALL || op->kind == OP_JUMP)
        return op->kind == OP_JUMP && op->form == FORM_SHORT ? 2 : 5;
    if (op->kind == OP_BRANCH && x86_can_invert(op->code))
        return op->form == FORM_SHORT ? 2 : 6;
    uint8_t scratch[LONGEST_OP];
    struct emitter e = {scratch, 0, 0};
    encode(&e, op);
    return e.size;
}

static bool is_short(const struct op *op)
{
    return (op->kind == OP_JUMP || op->kind == OP_BRANCH || op_is_guard(op)) &&
           op->form == FORM_SHORT;
}

bool x86_op_reaches(const struct op *op, uint64_t address)
{
    int64_t distance = (int64_t)(op->target - address);
    if (is_short(op))
        return fits_signed(distance - x86_op_size(op), 8);
    return op->kind == OP_MARKER || op->kind == OP_NOP ||
           (fits_signed(distance, 32) && fits_signed(distance - LONGEST_OP, 32));
}

bool x86_widen(struct op *op)
{
    bool can_widen = is_short(op);
    op->form = FORM_NEAR;
    return can_widen;
}

void x86_fill_with_nops(uint8_t *out, size_t size)
{
    enum { LONGEST = 10 };
    static const char *const nops[LONGEST] = {
        "\x90",
        "\x66\x90",
        "\x0f\x1f\x00",
        "\x0f\x1f\x40\x00",
        "\x0f\x1f\x44\x00\x00",
        "\x66\x0f\x1f\x44\x00\x00",
        "\x0f\x1f\x80\x00\x00\x00\x00",
        "\x0f\x1f\x84\x00\x00\x00\x00\x00",
        "\x66\x0f\x1f\x84\x00\x00\x00\x00\x00",
        "\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00",
    };
    for (size_t step; size > 0; out += step, size -= step) {
        step = MINIMUM(size, LONGEST);
        memcpy(out, nops[step - 1], step);
    }
}

unsigned x86_stack_steps(const struct op *op, struct stack_step steps[STACK_STEP_LIMIT])
{
    bool saves_register = op->kind == OP_COUNT && (op->options & OPTION_KEEP_FLAGS);
    bool skips_red_zone = op->kind == OP_PROFILE_TARGET ||
                          (op->kind == OP_CHECK_FORK && !(op->options & OPTION_AFTER_CALL));
    if (!saves_register && !skips_red_zone)
        return 0;
    uint32_t size = x86_op_size(op);
    steps[0] = (struct stack_step){5, RED_ZONE};
    if (op->kind == OP_CHECK_FORK)
        return 1;
    steps[1] = (struct stack_step){saves_register ? 6 : size - 10, RED_ZONE + 8};
    steps[2] = saves_register ? (struct stack_step){size - 8, RED_ZONE}
                              : (struct stack_step){size - 5, RED_ZONE + 16};
    return 3;
}
