/* Encodes ops. Added code sets no flags, and saves the registers that it needs below the stack
 * pointer, where the ABI lets a program keep nothing. */
#include "arch/aarch64/aarch64.h"

#include <assert.h>

enum { PAGE_DISTANCE_BITS = 21 };
#define NOP UINT32_C(0xd503201f)

/* One pass serves to encode, to measure, and to learn of reach and the stack. */
struct emitter {
    uint8_t *out;
    uint64_t address;
    uint32_t size;
    bool is_out_of_reach;
    struct stack_step pushed; /* depth 0 if nothing is */
};

static void put(struct emitter *e, uint32_t word)
{
    if (e->out)
        store_u32(e->out + e->size, word);
    e->size += WORD_SIZE;
}

static uint32_t operands(unsigned d, unsigned n, unsigned m)
{
    return m << 16 | n << 5 | d;
}

/* Puts the distance to `target` in a field of `word`. */
static void put_relative(struct emitter *e, uint32_t word, unsigned lowest, unsigned count,
                         uint64_t target)
{
    int64_t distance = (int64_t)(target - (e->address + e->size));
    uint32_t mask = ((1U << count) - 1) << lowest;
    e->is_out_of_reach |= !fits_signed(distance, count + 2) || distance % WORD_SIZE != 0;
    put(e, (word & ~mask) | ((uint32_t)(distance >> 2) << lowest & mask));
}

static void put_jump(struct emitter *e, uint64_t target)
{
    put_relative(e, 0x14000000, 0, 26, target);
}

static void put_call(struct emitter *e, uint64_t target)
{
    put_relative(e, 0x94000000, 0, 26, target);
}

static void put_page(struct emitter *e, unsigned reg, uint64_t target)
{
    int64_t pages = ((int64_t)target >> PAGE_BITS) - ((int64_t)(e->address + e->size) >> PAGE_BITS);
    e->is_out_of_reach |= !fits_signed(pages, PAGE_DISTANCE_BITS);
    put(e,
        0x90000000 | bits((uint32_t)pages, 0, 2) << 29 | bits((uint32_t)pages, 2, 19) << 5 | reg);
}

static void put_add(struct emitter *e, unsigned reg, uint32_t immediate)
{
    put(e, 0x91000000 | immediate << 10 | operands(reg, reg, 0));
}

/* The add is never folded into an access, as adrp followed by accesses is what erratum 843419 of
 * the Cortex-A53 needs. */
static void put_address(struct emitter *e, unsigned reg, uint64_t target)
{
    put_page(e, reg, target);
    put_add(e, reg, bits((uint32_t)target, 0, PAGE_BITS));
}

/* stp first, second, [sp, #-depth]! */
static void put_push(struct emitter *e, unsigned first, unsigned second, uint32_t depth)
{
    put(e, 0xa9800000 | bits(-(depth / 8), 0, 7) << 15 | second << 10 | operands(first, SP, 0));
    e->pushed = (struct stack_step){e->size, depth};
}

static void put_pop(struct emitter *e, unsigned first, unsigned second)
{
    put(e, 0xa8c00000 | e->pushed.depth / 8 << 15 | second << 10 | operands(first, SP, 0));
}

static void put_save(struct emitter *e, unsigned reg)
{
    put_push(e, reg, ZR, 16);
}

static void put_restore(struct emitter *e, unsigned reg)
{
    put(e, 0xf84107e0 | reg); /* ldr reg, [sp], #16 */
}

static void encode_jump(struct emitter *e, const struct op *op)
{
    if (op->form == FORM_DIRECT) {
        put_jump(e, op->target);
        return;
    }
    if (op->form == FORM_THROUGH_GOT) {
        put_address(e, IP0, op->target);
        put(e, 0xf9400000 | operands(IP1, IP0, 0)); /* ldr */
        put(e, 0xd61f0000 | operands(0, IP1, 0));   /* br */
        return;
    }
    unsigned reg = op->form == FORM_SAVING ? IP0 : op->value;
    if (op->form == FORM_SAVING)
        put_save(e, reg);
    put_address(e, reg, op->target);
    put(e, (op->form == FORM_BY_RETURN ? 0xd65f0000 : 0xd61f0000) | operands(0, reg, 0));
}

static void encode_marker(struct emitter *e, const struct op *op)
{
    put(e, 0xd50324df); /* bti jc */
    if (op->form == FORM_SAVING)
        put_restore(e, IP0);
}

static void put_branch(struct emitter *e, uint32_t word, const struct op *op)
{
    bool tests_flags = word >> 24 == 0x54, tests_bit = (word & 0x7e000000) == 0x36000000;
    bool is_direct = op->form == FORM_DIRECT;
    if (((op->options & OPTION_INVERTED) != 0) == is_direct)
        word ^= tests_flags ? 1 : 1U << 24;
    put_relative(e, word, 5, tests_bit ? 14 : 19,
                 is_direct ? op->target : e->address + e->size + 2 * WORD_SIZE);
    if (!is_direct)
        put_jump(e, op->target);
}

/* The same load or prefetch as the literal one, from the address in `base`. */
static uint32_t load_through(uint32_t literal, unsigned base)
{
    static const uint32_t loads[2][4] = {
        {0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000}, /* w, x, ldrsw, prfm */
        {0xbd400000, 0xfd400000, 0x3dc00000},             /* s, d, q */
    };
    return loads[bits(literal, 26, 1)][bits(literal, 30, 2)] | operands(field_d(literal), base, 0);
}

/* The original lies too far away for adr and literals in all but the smallest programs. */
static void encode_relocated(struct emitter *e, const struct op *op)
{
    uint32_t word = load_u32(op->code);
    uint8_t reg = field_d(word);
    if (is_adrp(word)) {
        put_page(e, reg, op->target);
    } else if (is_adr(word)) {
        put_address(e, reg, op->target);
    } else if (!bits(word, 26, 1) && bits(word, 30, 2) != 3 && reg != ZR) {
        put_address(e, reg, op->target);
        put(e, load_through(word, reg));
    } else {
        put_save(e, IP0);
        put_address(e, IP0, op->target);
        put(e, load_through(word, IP0));
        put_restore(e, IP0);
    }
}

static struct table_read table_read_of(const struct op *op)
{
    struct table_read read;
    bool parsed =
        a64_parse_table_read((struct code){op->code, op->origin, op->jump->load_size}, &read);
    assert(parsed);
    return read;
}

static void compare_index(struct emitter *e, const struct op *op, uint32_t immediate)
{
    struct table_read read = table_read_of(op);
    put(e,
        (read.extension & 1U) << 31 | 0x71000000 | immediate << 10 | operands(ZR, read.index, 0));
}

/* A limit that cmp cannot hold is rounded down, which sends more indices to the original. */
static void encode_table_guard(struct emitter *e, const struct op *op)
{
    compare_index(e, op, op->value < 4096 ? op->value : 1 << 12 | MINIMUM(op->value >> 12, 4095));
    put_branch(e, 0x54000000 | HIGHER_OR_SAME, op);
}

static void encode_case_guard(struct emitter *e, const struct op *op)
{
    compare_index(e, op, op->value);
    put_branch(e, 0x54000000, op); /* b.eq */
}

static void encode_table_load(struct emitter *e, const struct op *op)
{
    struct table_read read = table_read_of(op);
    bool is_from_copy = op->jump->new_format.anchor == ANCHOR_COPY;
    unsigned table = read.anchor == NO_REGISTER ? read.result : read.anchor, entry = read.entry;
    if (table == read.index) {
        entry = table;
        table = read.entry;
    }
    bool borrows = is_from_copy && table == entry;
    if (borrows) {
        for (table = IP1; table == entry || table == read.index;)
            table--;
        put_save(e, table);
    }
    put_address(e, table, op->target);
    put(e, 0xb8a01800 | (uint32_t)read.extension << 13 |
               operands(entry, table, read.index));                                      /* ldrsw */
    put(e, 0x8b000000 | operands(read.result, is_from_copy ? table : read.base, entry)); /* add */
    if (borrows)
        put_restore(e, table);
}

static void encode_promotion_guard(struct emitter *e, const struct op *op)
{
    put_address(e, LR, op->expected);
    put(e, 0xca000000 | operands(LR, LR, field_n(load_u32(op->code)))); /* eor */
    put_branch(e, 0xb4000000 | LR, op);                                 /* cbz */
}

static void encode_count(struct emitter *e, const struct op *op)
{
    enum { STATUS = 15 };
    bool is_atomic = op->options & OPTION_ATOMIC;
    put_push(e, IP0, IP1, is_atomic ? 32 : 16);
    put_address(e, IP0, op->target);
    if (is_atomic) {
        put(e, 0xf9000800 | operands(STATUS, SP, 0)); /* str x15, [sp, #16] */
        uint64_t retry = e->address + e->size;
        put(e, 0xc85f7c00 | operands(IP1, IP0, 0)); /* ldxr */
        put_add(e, IP1, 1);
        put(e, 0xc8007c00 | operands(IP1, IP0, STATUS));    /* stxr */
        put_relative(e, 0x35000000 | STATUS, 5, 19, retry); /* cbnz */
        put(e, 0xf9400800 | operands(STATUS, SP, 0));
    } else {
        put(e, 0xf9400000 | operands(IP1, IP0, 0)); /* ldr */
        put_add(e, IP1, 1);
        put(e, 0xf9000000 | operands(IP1, IP0, 0)); /* str */
    }
    put_pop(e, IP0, IP1);
}

/* hooks_aarch64.S describes the other side of these two. */
static void encode_target_profiling(struct emitter *e, const struct op *op)
{
    put_push(e, IP0, IP1, 32);
    put(e, 0xa9010000 | LR << 10 | operands(field_n(load_u32(op->code)), SP, 0)); /* [sp, #16] */
    put(e, 0x52800000 | bits(op->value, 0, 16) << 5 | IP1);                       /* mov */
    put(e, 0x72a00000 | bits(op->value, 16, 16) << 5 | IP1);                      /* movk */
    put_call(e, op->target);
    put_pop(e, IP0, IP1);
}

static void encode_fork_check(struct emitter *e, const struct op *op)
{
    bool keeps_link = !(op->options & OPTION_AFTER_CALL);
    if (keeps_link)
        put_push(e, IP0, LR, 16);
    put_call(e, op->target);
    if (keeps_link)
        put_restore(e, IP0);
}

static struct emitter encode(const struct op *op, uint64_t address, uint8_t *out)
{
    struct emitter e = {.out = out, .address = address};
    switch ((enum op_kind)op->kind) {
    case OP_RELOCATE:
        encode_relocated(&e, op);
        break;
    case OP_BRANCH:
        put_branch(&e, load_u32(op->code), op);
        break;
    case OP_CALL:
        put_call(&e, op->target);
        break;
    case OP_TABLE_GUARD:
        encode_table_guard(&e, op);
        break;
    case OP_TABLE_LOAD:
        encode_table_load(&e, op);
        break;
    case OP_JUMP:
        encode_jump(&e, op);
        break;
    case OP_CASE_GUARD:
        encode_case_guard(&e, op);
        break;
    case OP_PROMOTION_GUARD:
        encode_promotion_guard(&e, op);
        break;
    case OP_MARKER:
        encode_marker(&e, op);
        break;
    case OP_NOP:
        put(&e, NOP);
        break;
    case OP_COUNT:
        encode_count(&e, op);
        break;
    case OP_PROFILE_TARGET:
        encode_target_profiling(&e, op);
        break;
    case OP_CHECK_FORK:
        encode_fork_check(&e, op);
        break;
    case OP_CALL_GOT:
    case OP_JUMP_GOT:
    case OP_COPY:
    case OP_ALIGN:
        assert(false && "shared code does not ask for these");
    }
    return e;
}

void a64_encode(const struct op *op, uint64_t address, uint8_t *out)
{
    encode(op, address, out);
}

uint32_t a64_op_size(const struct op *op)
{
    return encode(op, 0, NULL).size;
}

bool a64_op_reaches(const struct op *op, uint64_t address)
{
    return !encode(op, address, NULL).is_out_of_reach;
}

bool a64_widen(struct op *op)
{
    bool branches = op->kind == OP_BRANCH || op->kind == OP_TABLE_GUARD || op_is_guard(op);
    if (!branches || op->form != FORM_DIRECT)
        return false;
    op->form = FORM_OVER_JUMP;
    return true;
}

void a64_fill_with_nops(uint8_t *out, size_t size)
{
    for (size_t offset = 0; offset + WORD_SIZE <= size; offset += WORD_SIZE)
        store_u32(out + offset, NOP);
}

unsigned a64_stack_steps(const struct op *op, struct stack_step steps[STACK_STEP_LIMIT])
{
    steps[0] = encode(op, 0, NULL).pushed;
    return steps[0].depth != 0;
}
