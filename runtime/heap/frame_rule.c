/* Runs a function's call frame instructions (DWARF 5, section 6.4) up to one address, following
 * only the frame pointer and the return address. The tables are the loaded ones, which exceptions
 * trust too. */
#include "frame_rule.h"

#include <stdbool.h>
#include <stddef.h>

#if defined(__aarch64__)
enum { STACK_POINTER = 31, FRAME_POINTER = 29 };
#else
enum { STACK_POINTER = 7, FRAME_POINTER = 6 };
#endif

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER = 0x0a,
    CFA_RECALL = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_DEFINE_SIGNED = 0x12,
    CFA_DEFINE_OFFSET_SIGNED = 0x13,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_TOGGLE_SIGNING = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OP_DEREFERENCE = 0x06, OP_FRAME_POINTER_PLUS = 0x70 + FRAME_POINTER, REMEMBER_LIMIT = 8 };

struct machine {
    const uint8_t *at;
    uint64_t code_factor, return_register;
    int64_t data_factor;
    uintptr_t location;
    struct frame_rule rule, initial, remembered[REMEMBER_LIMIT]; /* a return offset of 0 is none */
    unsigned remembered_count;
};

static uint64_t take_fixed(const uint8_t **at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t) * (*at)++ << 8 * i;
    return value;
}

static uint64_t take_leb(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    do {
        value |= (uint64_t)(**at & 0x7f) << shift % 64;
        shift += 7;
    } while (*(*at)++ & 0x80);
    return is_signed && shift < 64 && (*at)[-1] & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_unsigned(const uint8_t **at)
{
    return take_leb(at, false);
}

static int64_t take_signed(const uint8_t **at)
{
    return (int64_t)take_leb(at, true);
}

/* Without its base, which lengths have none of and the index makes needless for addresses. */
static uint64_t take_encoded(const uint8_t **at, uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8, 8, 8, 8};
    return sizes[encoding & 7] ? take_fixed(at, sizes[encoding & 7]) : take_unsigned(at);
}

static void define_base(struct machine *m, uint64_t number)
{
    m->rule.base = number == STACK_POINTER   ? BASE_STACK
                   : number == FRAME_POINTER ? BASE_FRAME
                                             : BASE_NONE;
}

/* An offset of 0 says that the register is not in the frame. */
static void save_register(struct machine *m, uint64_t number, int64_t offset)
{
    if (number == m->return_register)
        m->rule.return_offset = (int32_t)offset;
    if (number == FRAME_POINTER) {
        m->rule.pointer = offset ? POINTER_IN_FRAME : POINTER_KEPT;
        m->rule.pointer_offset = (int32_t)offset;
    }
}

static void restore_register(struct machine *m, uint64_t number)
{
    save_register(m, number,
                  number == FRAME_POINTER ? m->initial.pointer_offset : m->initial.return_offset);
}

/* Of all expressions, only the two that GCC writes when it aligns the stack are understood. */
static void take_expression(struct machine *m, enum instruction instruction)
{
    uint64_t number = instruction == CFA_DEFINE_EXPRESSION ? 0 : take_unsigned(&m->at);
    uint64_t size = take_unsigned(&m->at);
    const uint8_t *at = m->at, *end = m->at += size;
    bool from_pointer = size >= 2 && *at++ == OP_FRAME_POINTER_PLUS;
    int64_t offset = from_pointer ? take_signed(&at) : 0;
    if (instruction == CFA_DEFINE_EXPRESSION) {
        m->rule.base =
            from_pointer && at + 1 == end && *at == OP_DEREFERENCE ? BASE_SAVED : BASE_NONE;
        m->rule.offset = (int32_t)offset;
        return;
    }
    save_register(m, number, 0);
    if (instruction == CFA_EXPRESSION && number == FRAME_POINTER && from_pointer && offset == 0)
        m->rule.pointer = POINTER_CHAINED;
}

/* False for an instruction that is not known. */
static bool step(struct machine *m)
{
    uint8_t byte = *m->at++;
    enum instruction instruction = byte & 0xc0 ? byte & 0xc0 : byte;
    uint64_t number = byte & 0x3f;
    switch (instruction) {
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        number = take_fixed(&m->at, 1U << (instruction - CFA_ADVANCE_1));
        /* fall through */
    case CFA_ADVANCE:
        m->location += number * m->code_factor;
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        number = take_unsigned(&m->at);
        /* fall through */
    case CFA_OFFSET:
        save_register(m, number,
                      (int64_t)take_leb(&m->at, instruction == CFA_OFFSET_SIGNED) * m->data_factor);
        return true;
    case CFA_RESTORE_EXTENDED:
        number = take_unsigned(&m->at);
        /* fall through */
    case CFA_RESTORE:
        restore_register(m, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
        save_register(m, take_unsigned(&m->at), 0);
        if (instruction == CFA_REGISTER)
            take_unsigned(&m->at);
        return true;
    case CFA_REMEMBER:
        if (m->remembered_count == REMEMBER_LIMIT)
            return false;
        m->remembered[m->remembered_count++] = m->rule;
        return true;
    case CFA_RECALL:
        if (m->remembered_count == 0)
            return false;
        m->rule = m->remembered[--m->remembered_count];
        return true;
    case CFA_DEFINE_REGISTER:
        define_base(m, take_unsigned(&m->at));
        return true;
    case CFA_DEFINE:
        define_base(m, take_unsigned(&m->at));
        /* fall through */
    case CFA_DEFINE_OFFSET:
        m->rule.offset = (int32_t)take_unsigned(&m->at);
        return true;
    case CFA_DEFINE_SIGNED:
        define_base(m, take_unsigned(&m->at));
        /* fall through */
    case CFA_DEFINE_OFFSET_SIGNED:
        m->rule.offset = (int32_t)(take_signed(&m->at) * m->data_factor);
        return true;
    case CFA_DEFINE_EXPRESSION:
    case CFA_EXPRESSION:
    case CFA_VALUE_EXPRESSION:
        take_expression(m, instruction);
        return true;
    case CFA_ARGUMENTS_SIZE:
        take_unsigned(&m->at);
        return true;
    case CFA_NOP:
    case CFA_TOGGLE_SIGNING:
        return true;
    }
    return false;
}

static bool run(struct machine *m, const uint8_t *end, uintptr_t address)
{
    while (m->at < end && m->location <= address)
        if (!step(m))
            return false;
    return true;
}

struct common_entry {
    const uint8_t *end;
    uint8_t address_encoding;
    bool has_data;
};

/* Leaves the machine at the entry's instructions. False for a signal's frame. */
static bool read_common_entry(struct machine *m, const uint8_t *at, struct common_entry *entry)
{
    uint64_t length = take_fixed(&at, 4);
    *entry = (struct common_entry){.end = at + length};
    uint8_t version = at[4];
    const char *letters = (const char *)at + 5;
    for (at += 5; *at++;)
        continue;
    m->code_factor = take_unsigned(&at);
    m->data_factor = take_signed(&at);
    m->return_register = version == 1 ? *at++ : take_unsigned(&at);
    m->at = at;
    entry->has_data = *letters == 'z';
    if (!entry->has_data)
        return *letters == '\0';
    uint64_t data_size = take_unsigned(&at);
    m->at = at + data_size;
    while (*++letters) {
        if (*letters == 'S')
            return false;
        uint8_t encoding = *letters == 'R' || *letters == 'L' || *letters == 'P' ? *at++ : 0;
        if (*letters == 'R')
            entry->address_encoding = encoding;
        if (*letters == 'P')
            take_encoded(&at, encoding);
    }
    return true;
}

/* The entry of the last function that starts at or before the address, or NULL. */
static const uint8_t *find_entry(const uint8_t *index, uintptr_t address, uintptr_t *start)
{
    enum { FOUR_BYTES = 3, FOUR_FROM_INDEX = 0x3b };
    if (!index || index[0] != 1 || (index[1] & 7) != FOUR_BYTES || index[2] != FOUR_BYTES ||
        index[3] != FOUR_FROM_INDEX)
        return NULL;
    const int32_t *words = (const int32_t *)index, (*rows)[2] = (const int32_t(*)[2])(words + 3);
    size_t low = 0, high = (uint32_t)words[2];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + rows[middle][0]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    *start = (uintptr_t)(index + rows[low - 1][0]);
    return index + rows[low - 1][1];
}

struct frame_rule frame_rule_at(const uint8_t *index, uintptr_t address)
{
    const struct frame_rule none = {0}, chained = {16, -8, -16, BASE_FRAME, POINTER_IN_FRAME};
    uintptr_t start;
    const uint8_t *at = find_entry(index, address, &start);
    if (!at)
        return chained;
    uint64_t length = take_fixed(&at, 4);
    const uint8_t *end = at + length, *pointer = at;
    struct machine m = {0};
    struct common_entry common;
    if (length == UINT32_MAX || !read_common_entry(&m, pointer - take_fixed(&at, 4), &common))
        return none;
    take_encoded(&at, common.address_encoding);
    if (address - start >= take_encoded(&at, common.address_encoding))
        return chained;
    uint64_t data_size = common.has_data ? take_unsigned(&at) : 0;

    if (!run(&m, common.end, UINTPTR_MAX))
        return none;
    m.initial = m.rule;
    m.location = start;
    m.at = at + data_size;
    return run(&m, end, address) && m.rule.return_offset ? m.rule : none;
}
