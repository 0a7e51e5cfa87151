/* The patterns of AArch64. Encodings are those of the Arm Architecture Reference Manual for
 * A-profile, chapter C4. */
#include "arch/aarch64/aarch64.h"
#include "verify/patterns.h"

#define BTI_C UINT32_C(0xd503245f)
#define BTI_J UINT32_C(0xd503249f)
#define BTI_JC UINT32_C(0xd50324df)
#define PACIASP UINT32_C(0xd503233f)
#define PACIBSP UINT32_C(0xd503237f)
#define PUSH_ONE UINT32_C(0xa9bf7fe0) /* stp Xt, xzr, [sp, #-16]! */
#define POP_ONE UINT32_C(0xf84107e0)  /* ldr Xt, [sp], #16 */

enum { JUMP_WINDOW = 16, PAIR_SIZE = 16 };

static bool take(struct code *code, uint32_t mask, uint32_t value, uint32_t *word)
{
    if (code->size < WORD_SIZE || (word_at(*code, 0) & mask) != value)
        return false;
    *word = word_at(*code, 0);
    *code = code_from(*code, WORD_SIZE);
    return true;
}

static bool take_word(struct code *code, uint32_t value)
{
    uint32_t word;
    return take(code, UINT32_MAX, value, &word);
}

/* adrp and add, to one register. */
static bool take_address(struct code *code, uint8_t *reg, uint64_t *address)
{
    uint64_t at = code->address;
    uint32_t page, sum;
    if (!take(code, 0x9f000000, 0x90000000, &page) || !take(code, 0xffc00000, 0x91000000, &sum))
        return false;
    *reg = field_d(page);
    *address = adr_value(page, at) + bits(sum, 10, 12);
    return *reg != SP && field_d(sum) == *reg && field_n(sum) == *reg;
}

static bool take_address_in(struct code *code, uint8_t wanted, uint64_t *address)
{
    uint8_t reg;
    return take_address(code, &reg, address) && reg == wanted;
}

/* An instruction with a target, whose fixed bits are given. */
static bool take_transfer(struct code *code, uint32_t mask, uint32_t value, struct insn *insn)
{
    uint32_t word;
    a64_decode(*code, insn);
    return take(code, mask, value, &word) && insn_is_direct(insn);
}

static bool take_call(struct code *code, uint64_t *target)
{
    struct insn call;
    bool is_call = take_transfer(code, 0xfc000000, 0x94000000, &call);
    *target = call.target;
    return is_call;
}

static bool take_jump(struct code *code, uint64_t *target)
{
    struct insn jump;
    if (!take_transfer(code, 0xfc000000, 0x14000000, &jump))
        return false;
    *target = jump.target;
    return true;
}

/* Takes a push from the start of `code` and the matching pop from its end. Returns the register
 * that is free in between, or NO_REGISTER. */
static uint8_t take_spill(struct code *code, struct stack_use *stack)
{
    struct code rest = *code;
    uint32_t push;
    if (!take(&rest, 0xffffffe0, PUSH_ONE, &push) || rest.size < WORD_SIZE ||
        word_at(rest, rest.size - WORD_SIZE) != (POP_ONE | field_d(push)))
        return NO_REGISTER;
    note_depth(stack, rest, PAIR_SIZE);
    *code = code_before(rest, rest.size - WORD_SIZE);
    return field_d(push);
}

static size_t skip_plain(struct code code, size_t limit, bool stops_at_flags)
{
    size_t offset = 0;
    for (struct insn insn; offset + WORD_SIZE < MINIMUM(limit, code.size); offset += WORD_SIZE) {
        a64_decode(code_from(code, offset), &insn);
        if (!is_plain(&insn) || (stops_at_flags && (insn.flags_read || insn.flags_written)))
            break;
    }
    return offset;
}

static bool is_marker(uint32_t word)
{
    return word == BTI_C || word == BTI_J || word == BTI_JC || word == PACIASP || word == PACIBSP;
}

/* Of a load with an unsigned offset, or a literal one: its size in bits 0 to 2, whether it
 * sign-extends or prefetches in bit 3, and whether it is to a vector register in bit 4. */
static unsigned load_meaning(uint32_t word, bool is_literal)
{
    unsigned high = bits(word, 30, 2), is_vector = bits(word, 26, 1), opcode = bits(word, 22, 2);
    if (is_literal)
        return is_vector ? 16 + 2 + high : high < 2 ? 2 + high : 8 + high;
    if (is_vector)
        return opcode & 1 ? 16 + high + (opcode & 2) * 2 : 0;
    return opcode == 1 ? high : opcode == 2 ? 8 + high : 0;
}

/* adr and literal loads become adrp and add, which reach further. */
static bool is_expansion(struct code original, const struct insn *insn, struct code copy,
                         struct stack_use *stack)
{
    uint32_t old = word_at(original, 0), load;
    uint8_t spilled = take_spill(&copy, stack), reg;
    uint64_t address;
    if (!take_address(&copy, &reg, &address) || address != insn->target)
        return false;
    if (insn->reference == REFERENCE_ADDRESS)
        return copy.size == 0 && spilled == NO_REGISTER && reg == field_d(old);
    uint32_t loaded = a64_register_access(original).overwritten;
    return take(&copy, 0x3b3ffc00, 0x39000000, &load) && copy.size == 0 && field_n(load) == reg &&
           field_d(load) == field_d(old) && load_meaning(load, false) == load_meaning(old, true) &&
           (spilled == NO_REGISTER ? loaded == 1U << reg : reg == spilled && loaded == 0);
}

static bool is_relocated(struct code original, const struct insn *insn, struct code copy,
                         struct stack_use *stack)
{
    if (copy.size != WORD_SIZE)
        return is_expansion(original, insn, copy, stack);
    uint32_t old = word_at(original, 0);
    uint32_t distance = is_adr(old) || is_adrp(old) ? 0x60ffffe0 : 0xffffe0;
    struct insn emitted;
    a64_decode(copy, &emitted);
    return !((old ^ word_at(copy, 0)) & ~distance) && emitted.target == insn->target;
}

/* bc.cond differs from b.cond in bit 4, and needs Armv8.8. */
static bool is_same_branch_form(struct code original, struct code copy)
{
    return !bits(word_at(original, 0) ^ word_at(copy, 0), 4, 1);
}

static bool writes_stack_pointer(uint32_t word)
{
    bool sets_flags = bits(word, 29, 1);
    if ((word & 0x1f000000) == 0x11000000 || (word & 0x1fe00000) == 0x0b200000) /* add, sub */
        return field_d(word) == SP && !sets_flags;
    if ((word & 0x1f800000) == 0x12000000) /* logical with an immediate */
        return field_d(word) == SP && bits(word, 29, 2) != 3;
    bool updates_base = (word & 0x3a800000) == 0x28800000 || /* a pair */
                        (word & 0x3b200400) == 0x38000400 || /* one register */
                        (word & 0xbe800000) == 0x0c800000;   /* vector structures */
    return updates_base && field_n(word) == SP;
}

static bool observes_call(struct code code)
{
    struct register_access access = a64_register_access(code);
    return ((access.read | access.changed) >> LR & 1) || writes_stack_pointer(word_at(code, 0));
}

static bool is_plain_return(struct code code)
{
    return take_word(&code, 0xd65f03c0);
}

/* adrp x16; ldr x17, [x16, #low]; add x16, x16, #low; br x17 */
static uint64_t plt_got_entry(struct code code)
{
    uint64_t at = code.address;
    uint32_t page, load;
    if (!take(&code, 0x9f00001f, 0x90000000 | IP0, &page) ||
        !take(&code, 0xfff803ff, 0xf9400211, &load))
        return 0;
    uint32_t low = bits(load, 10, 12) * 8;
    return take_word(&code, 0x91000210 | low << 10) && take_word(&code, 0xd61f0220)
               ? adr_value(page, at) + low
               : 0;
}

static bool take_words(struct code *code, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!take_word(code, words[i]))
            return false;
    return true;
}

/* Each follows a push of x16 and x17, and the counter's address in x16. */
static const uint32_t INCREMENT[] = {
    0xf9400211, /* ldr x17, [x16] */
    0x91000631, /* add x17, x17, #1 */
    0xf9000211, /* str x17, [x16] */
    0xa8c147f0, /* ldp x16, x17, [sp], #16 */
};
static const uint32_t ATOMIC_INCREMENT[] = {
    0xf9000bef, /* str x15, [sp, #16] */
    0xc85f7e11, /* ldxr x17, [x16] */
    0x91000631, /* add x17, x17, #1 */
    0xc80f7e11, /* stxr w15, x17, [x16] */
    0x35ffffaf, /* cbnz w15, the ldxr */
    0xf9400bef, /* ldr x15, [sp, #16] */
    0xa8c247f0, /* ldp x16, x17, [sp], #32 */
};

/* After the stp that saves the destination and x30: mov w17, #site; bl; ldp x16, x17 */
static bool read_target_profiling(struct code *code, struct instrumentation *found)
{
    uint32_t low, high;
    found->kind = TARGET_PROFILING;
    if (!take(code, 0xffe0001f, 0x52800000 | IP1, &low) ||
        !take(code, 0xffe0001f, 0x72a00000 | IP1, &high))
        return false;
    found->site = bits(high, 5, 16) << 16 | bits(low, 5, 16);
    return take_call(code, &found->target) && take_word(code, 0xa8c247f0);
}

/* The runtime's routines restore x30 from where the sequence has saved it. */
static bool read_instrumentation(struct code *code, struct code original,
                                 struct instrumentation *found)
{
    *found = (struct instrumentation){.kind = COUNTER_UPDATE};
    if (take_word(code, 0xa9bf47f0)) { /* stp x16, x17, [sp, #-16]! */
        note_depth(&found->stack, *code, PAIR_SIZE);
        return take_address_in(code, IP0, &found->target) &&
               take_words(code, INCREMENT, COUNT_OF(INCREMENT));
    }
    if (take_word(code, 0xa9be47f0)) { /* stp x16, x17, [sp, #-32]! */
        note_depth(&found->stack, *code, 2 * PAIR_SIZE);
        if (original.size >= WORD_SIZE &&
            take_word(code, 0xa9017be0 | field_n(word_at(original, 0))))
            return read_target_profiling(code, found);
        return take_address_in(code, IP0, &found->target) &&
               take_words(code, ATOMIC_INCREMENT, COUNT_OF(ATOMIC_INCREMENT));
    }
    if (take_word(code, 0xa9bf7bf0)) { /* stp x16, x30, [sp, #-16]! */
        note_depth(&found->stack, *code, PAIR_SIZE);
        found->kind = PRESERVING_CALL;
        return take_call(code, &found->target) && take_word(code, POP_ONE | IP0);
    }
    found->kind = FORK_CHECK_AFTER_CALL;
    return take_call(code, &found->target);
}

/* A branch that is taken on equality if its condition is even, and the jump that it may skip. */
static bool take_equality_branch(struct code *copy, uint32_t mask, uint32_t value,
                                 uint64_t *if_equal, uint64_t *if_unequal)
{
    struct insn branch;
    if (!take_transfer(copy, mask, value, &branch))
        return false;
    uint64_t onward = copy->address;
    (void)take_jump(copy, &onward);
    *if_equal = branch.condition & 1 ? onward : branch.target;
    *if_unequal = branch.condition & 1 ? branch.target : onward;
    return copy->size == 0;
}

/* Before blr Xn, which overwrites x30: x30 = expected; eor x30, x30, Xn; cbz or cbnz x30 */
static bool read_guard(struct code transfer, struct code copy, struct promotion_guard *guard)
{
    uint32_t call;
    *guard = (struct promotion_guard){0};
    return take(&transfer, 0xfffffc1f, 0xd63f0000, &call) && field_n(call) < LR &&
           take_address_in(&copy, LR, &guard->expected) &&
           take_word(&copy, 0xca0003de | (uint32_t)field_n(call) << 16) &&
           take_equality_branch(&copy, 0xfe00001f, 0xb400001e, &guard->if_equal,
                                &guard->if_unequal);
}

/* cmp with an immediate, as wide as the load takes the index to be. */
static bool compares_index(uint32_t word, const struct table_read *old)
{
    return (word & 0x7f80001f) == 0x7100001f && field_n(word) == old->index &&
           bits(word, 31, 1) == (old->extension & 1U);
}

/* cmp index, #value; then b.eq or b.ne */
static bool read_case_guard(struct code original, uint32_t load_size, struct code copy,
                            struct case_guard *guard)
{
    struct table_read old;
    uint32_t compare;
    if (!a64_parse_table_read(code_before(original, load_size), &old) || old.size != load_size ||
        !take(&copy, 0, 0, &compare) || !compares_index(compare, &old))
        return false;
    *guard = (struct case_guard){{.label = old.label, .old_format = old.format, .base = old.base},
                                 .value = added_immediate(compare)};
    original = code_from(original, load_size);
    return take_word(&original, 0xd61f0000 | (uint32_t)old.result << 5) &&
           take_equality_branch(&copy, 0xff00001e, 0x54000000, &guard->if_equal,
                                &guard->if_unequal);
}

/* cmp index, #limit; then b.hs, or b.lo over a jump */
static bool take_bounds_check(struct code *copy, const struct table_read *old,
                              struct table_access *access)
{
    uint32_t compare;
    struct insn branch;
    access->has_bounds_check = take(copy, 0x7f80001f, 0x7100001f, &compare);
    if (!access->has_bounds_check)
        return true;
    if (!compares_index(compare, old) ||
        !take_transfer(copy, 0xff00001e, 0x54000000 | HIGHER_OR_SAME, &branch))
        return false;
    access->limit = added_immediate(compare);
    access->beyond_limit = branch.target;
    return branch.condition == HIGHER_OR_SAME ||
           (take_jump(copy, &access->beyond_limit) && branch.target == copy->address);
}

/* Whether straight-line code jumps to `target` before it reads any of `differing`. */
static bool only_jumps_to(struct code code, uint8_t target, uint32_t differing)
{
    for (unsigned i = 0; i < JUMP_WINDOW && code.size >= WORD_SIZE;
         i++, code = code_from(code, WORD_SIZE)) {
        struct insn insn;
        a64_decode(code, &insn);
        if (insn.kind >= INSN_JUMP)
            return word_at(code, 0) == (0xd61f0000 | (uint32_t)target << 5);
        struct register_access access = a64_register_access(code);
        if ((access.read & differing) || (access.changed >> target & 1))
            return false;
        differing &= ~access.overwritten;
    }
    return false;
}

/* T = the copy's address; ldrsw E, [T, index, lsl 2]; add result, T or the original's base, E */
static bool read_table_access(struct code original, uint32_t load_size, struct code copy,
                              struct table_access *access)
{
    struct table_read old;
    if (!a64_parse_table_read(code_before(original, load_size), &old) || old.size != load_size)
        return false;
    *access = (struct table_access){.label = old.label, .old_format = old.format, .base = old.base};
    uint32_t differing =
        1U << old.entry | 1U << old.result | (old.anchor == NO_REGISTER ? 0 : 1U << old.anchor);
    if (!only_jumps_to(code_from(original, load_size), old.result, differing) ||
        !take_bounds_check(&copy, &old, access))
        return false;
    uint8_t spilled = take_spill(&copy, &access->stack), table;
    uint32_t fetch, sum;
    if (!take_address(&copy, &table, &access->new_offset) ||
        !take(&copy, 0xffe01c00, 0xb8a01800, &fetch) || !take(&copy, 0xffe0fc00, 0x8b000000, &sum))
        return false;
    uint8_t entry = field_d(fetch), anchor = field_n(sum);
    uint32_t destroyed = (table == spilled ? 0 : 1U << table) | 1U << entry;
    access->new_format =
        (struct table_format){4, 0, true, anchor == table ? ANCHOR_COPY : ANCHOR_TABLE};
    return copy.size == 0 && table != old.index && field_n(fetch) == table &&
           field_m(fetch) == old.index && bits(fetch, 13, 3) == old.extension &&
           (anchor == table || anchor == old.base) && anchor != entry && field_m(sum) == entry &&
           field_d(sum) == old.result && old.result != spilled && !(destroyed & ~differing);
}

static uint32_t registers_written(struct code code)
{
    return code.size >= WORD_SIZE ? a64_register_access(code).changed : UINT32_MAX;
}

static bool read_definition(struct code code, struct definition *definition)
{
    uint32_t word = code.size >= WORD_SIZE ? word_at(code, 0) : 0;
    if (is_adr(word) || is_adrp(word))
        *definition = (struct definition){adr_value(word, code.address), NO_REGISTER};
    else if (is_add_immediate(word))
        *definition = (struct definition){added_immediate(word), field_n(word)};
    else if (is_move(word) && bits(word, 31, 1))
        *definition = (struct definition){0, field_m(word)};
    else
        return false;
    return definition->source != SP;
}

static bool read_veneer(struct code *code, struct veneer *veneer)
{
    *veneer = (struct veneer){.scratch = NO_REGISTER};
    if (take_jump(code, &veneer->target))
        return true;
    uint8_t reg;
    if (!take_address(code, &reg, &veneer->target))
        return false;
    veneer->is_plt_entry = reg == IP0 && take_word(code, 0xf9400211); /* ldr x17, [x16] */
    if (veneer->is_plt_entry)
        return take_word(code, 0xd61f0220); /* br x17 */
    veneer->scratch = reg;
    veneer->needs_landing = take_word(code, 0xd61f0000 | (uint32_t)reg << 5); /* br */
    return reg <= IP1 &&
           (veneer->needs_landing || take_word(code, 0xd65f0000 | (uint32_t)reg << 5)); /* ret */
}

static bool read_distant_patch(struct code *code, uint64_t *target)
{
    return take_word(code, PUSH_ONE | IP0) && take_address_in(code, IP0, target) &&
           take_word(code, 0xd61f0200); /* br x16 */
}

static bool read_distant_landing(struct code *code)
{
    return take_word(code, BTI_JC) && take_word(code, POP_ONE | IP0);
}

/* "System V ABI for the Arm 64-bit Architecture", on program properties. */
static uint32_t protection_features(const struct image *image)
{
    enum { NOTE_HEAD_SIZE = 16 };
    const Elf64_Phdr *segment = image_segment(image, PT_GNU_PROPERTY);
    if (!segment || !segment->p_filesz)
        return 0;
    struct cursor in = cursor_make(image->data + segment->p_offset, segment->p_filesz);
    for (cursor_bytes(&in, NOTE_HEAD_SIZE); cursor_left(&in) > 0;) {
        uint32_t type = cursor_u32(&in);
        struct cursor data = cursor_slice(&in, align_up(cursor_u32(&in), 8));
        if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
            return cursor_u32(&data);
    }
    return 0;
}

static bool admits_veneer(const struct image *image, struct code target,
                          const struct veneer *veneer)
{
    enum { BTI = 1, GUARDED_CONTROL_STACK = 4 };
    uint32_t features = protection_features(image);
    uint32_t first = target.size >= WORD_SIZE ? word_at(target, 0) : 0;
    bool lands = first == BTI_J || first == BTI_JC || (is_marker(first) && veneer->scratch >= IP0);
    if (veneer->needs_landing ? (features & BTI) && !lands : features & GUARDED_CONTROL_STACK)
        return false;
    for (unsigned i = 0; i < JUMP_WINDOW && target.size >= WORD_SIZE;
         i++, target = code_from(target, WORD_SIZE)) {
        struct insn insn;
        a64_decode(target, &insn);
        struct register_access access = a64_register_access(target);
        if (access.read >> veneer->scratch & 1)
            return false;
        if (insn.kind >= INSN_JUMP || (access.overwritten >> veneer->scratch & 1))
            break;
    }
    return true;
}

const struct patterns patterns_aarch64 = {
    .call_size = WORD_SIZE,
    .widest_marker = BTI_JC,
    .skip_plain = skip_plain,
    .is_marker = is_marker,
    .is_relocated = is_relocated,
    .is_same_branch_form = is_same_branch_form,
    .observes_call = observes_call,
    .is_plain_return = is_plain_return,
    .plt_got_entry = plt_got_entry,
    .read_instrumentation = read_instrumentation,
    .read_guard = read_guard,
    .read_case_guard = read_case_guard,
    .read_table_access = read_table_access,
    .registers_written = registers_written,
    .read_definition = read_definition,
    .read_veneer = read_veneer,
    .read_distant_patch = read_distant_patch,
    .read_distant_landing = read_distant_landing,
    .admits_veneer = admits_veneer,
};
