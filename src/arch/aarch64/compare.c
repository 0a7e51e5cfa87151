/* Reads rewritten instructions back, for the self-check. */
#include "arch/aarch64/aarch64.h"

static bool take(struct code *code, uint32_t mask, uint32_t value, uint32_t *word)
{
    if (code->size < WORD_SIZE || (word_at(*code, 0) & mask) != value)
        return false;
    *word = word_at(*code, 0);
    *code = code_from(*code, WORD_SIZE);
    return true;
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

/* Takes a push from the start of `code` and the matching pop from its end. Returns the register
 * that is free in between, or NO_REGISTER. */
static uint8_t take_borrowing(struct code *code)
{
    struct code rest = *code;
    uint32_t push;
    if (!take(&rest, 0xffffffe0, 0xa9bf7fe0, &push) || rest.size < WORD_SIZE ||
        word_at(rest, rest.size - WORD_SIZE) != (0xf84107e0 | field_d(push)))
        return NO_REGISTER;
    *code = code_before(rest, rest.size - WORD_SIZE);
    return field_d(push);
}

bool a64_same_but_for_distance(struct code a, struct code b)
{
    uint32_t first = word_at(a, 0),
             distance = is_adr(first) || is_adrp(first) ? 0x60ffffe0 : 0xffffe0;
    return a.size == b.size && !((first ^ word_at(b, 0)) & ~distance);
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

bool a64_is_expansion(struct code original, struct code copy)
{
    struct insn insn;
    a64_decode(original, &insn);
    uint32_t old = word_at(original, 0), load;
    uint8_t borrowed = take_borrowing(&copy), reg;
    uint64_t address;
    if (!take_address(&copy, &reg, &address) || address != insn.target)
        return false;
    if (insn.reference == REFERENCE_ADDRESS)
        return copy.size == 0 && borrowed == NO_REGISTER && reg == field_d(old);
    uint32_t loaded = a64_register_access(original).overwritten;
    return take(&copy, 0x3b3ffc00, 0x39000000, &load) && copy.size == 0 && field_n(load) == reg &&
           field_d(load) == field_d(old) && load_meaning(load, false) == load_meaning(old, true) &&
           (borrowed == NO_REGISTER ? loaded == 1U << reg : reg == borrowed && loaded == 0);
}

static bool take_guard(struct code *copy, const struct table_read *old, struct table_load *load)
{
    uint32_t compare;
    if (!take(copy, 0x7f80001f, 0x7100001f, &compare))
        return true;
    struct insn branch, jump;
    a64_decode(*copy, &branch);
    if (branch.kind != INSN_BRANCH || field_n(compare) != old->index ||
        bits(compare, 31, 1) != (old->extension & 1U))
        return false;
    *copy = code_from(*copy, WORD_SIZE);
    load->limit = (uint32_t)added_immediate(compare);
    load->beyond_limit = branch.target;
    if (branch.condition == HIGHER_OR_SAME)
        return true;
    a64_decode(*copy, &jump);
    if (branch.condition != LOWER || jump.kind != INSN_JUMP)
        return false;
    *copy = code_from(*copy, WORD_SIZE);
    load->beyond_limit = jump.target;
    return branch.target == copy->address;
}

bool a64_read_table_load(const struct table_jump *jump, struct code original, struct code copy,
                         struct table_load *load)
{
    struct table_read old;
    *load = (struct table_load){0};
    if (!a64_parse_table_read(original, &old) || old.size != original.size ||
        !take_guard(&copy, &old, load))
        return false;
    uint8_t borrowed = take_borrowing(&copy), table;
    uint32_t fetch, sum;
    if (!take_address(&copy, &table, &load->table) ||
        !take(&copy, 0xffe01c00, 0xb8a01800, &fetch) || !take(&copy, 0xffe0fc00, 0x8b000000, &sum))
        return false;
    uint8_t entry = field_d(fetch), anchor = field_n(sum);
    uint32_t destroyed = (table == borrowed ? 0 : 1U << table) | 1U << entry;
    bool has_anchor = jump->new_format.anchor == ANCHOR_COPY
                          ? anchor == table
                          : anchor == old.base && anchor != table;
    return copy.size == 0 && table != old.index && field_n(fetch) == table &&
           field_m(fetch) == old.index && bits(fetch, 13, 3) == old.extension && has_anchor &&
           anchor != entry && field_m(sum) == entry && field_d(sum) == old.result &&
           old.result != borrowed && !(destroyed & ~jump->changed_registers);
}

bool a64_read_distant_jump(struct code code, uint64_t *target)
{
    uint8_t reg;
    uint32_t jump;
    if (!take_address(&code, &reg, target))
        return false;
    if (reg == IP0 && take(&code, UINT32_MAX, 0xf9400211, &jump))
        reg = IP1;
    return take(&code, 0xffbffc1f, 0xd61f0000, &jump) && field_n(jump) == reg;
}

uint64_t a64_follow_saving_jump(const struct image *image, uint64_t address)
{
    struct cursor jump = image_bytes_at(image, address);
    uint64_t target;
    if (cursor_u32(&jump) != 0xa9bf7ff0 || cursor_left(&jump) < WORD_SIZE ||
        field_d(load_u32(jump.data + WORD_SIZE)) != IP0 ||
        !a64_read_distant_jump(code_from((struct code){jump.data, address, jump.size}, WORD_SIZE),
                               &target))
        return 0;
    struct cursor marker = image_bytes_at(image, target);
    uint32_t landing = cursor_u32(&marker), pop = cursor_u32(&marker);
    return landing == 0xd50324df && pop == 0xf84107f0 ? target + marker.pos : 0;
}

bool a64_read_guess(struct code transfer, struct code copy, struct guess_test *test)
{
    uint8_t reg;
    uint32_t difference, branch;
    *test = (struct guess_test){.is_relative = true};
    if (!take_address(&copy, &reg, &test->expected) || reg != LR ||
        !take(&copy, 0xffe0ffff, 0xca0003de, &difference) ||
        field_m(difference) != field_n(word_at(transfer, 0)))
        return false;
    struct insn taken, jump = {.kind = INSN_JUMP};
    a64_decode(copy, &taken);
    if (!take(&copy, 0xfe00001f, 0xb400001e, &branch))
        return false;
    jump.target = copy.address;
    if (copy.size > 0)
        a64_decode(copy, &jump);
    bool is_taken_if_equal = !bits(branch, 24, 1);
    test->if_equal = is_taken_if_equal ? taken.target : jump.target;
    test->if_unequal = is_taken_if_equal ? jump.target : taken.target;
    return copy.size <= WORD_SIZE && jump.kind == INSN_JUMP;
}
