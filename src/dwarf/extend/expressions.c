#include "dwarf/extend/expressions.h"

#include "base/sort.h"

enum { PADDED_LEB_SIZE = 4 };

/* The operands of each operation (7.7.1): a digit is that many bytes, L a LEB128, and B and b a
 * block after its size as a LEB128 or a byte. E is the size of an expression that follows. The
 * rest refer to an entry: R of any unit, and T (a LEB128) and U (4 bytes) of the same unit. */
static const char *const operands[256] = {
    [DW_OP_addr] = "8",
    [DW_OP_const1u] = "1",
    [DW_OP_const1s] = "1",
    [DW_OP_const2u] = "2",
    [DW_OP_const2s] = "2",
    [DW_OP_const4u] = "4",
    [DW_OP_const4s] = "4",
    [DW_OP_const8u] = "8",
    [DW_OP_const8s] = "8",
    [DW_OP_constu] = "L",
    [DW_OP_consts] = "L",
    [DW_OP_pick] = "1",
    [DW_OP_plus_uconst] = "L",
    [DW_OP_bra] = "2",
    [DW_OP_skip] = "2",
    [DW_OP_regx] = "L",
    [DW_OP_fbreg] = "L",
    [DW_OP_bregx] = "LL",
    [DW_OP_piece] = "L",
    [DW_OP_deref_size] = "1",
    [DW_OP_xderef_size] = "1",
    [DW_OP_call2] = "2",
    [DW_OP_call4] = "U",
    [DW_OP_call_ref] = "R",
    [DW_OP_bit_piece] = "LL",
    [DW_OP_implicit_value] = "B",
    [DW_OP_implicit_pointer] = "RL",
    [DW_OP_addrx] = "L",
    [DW_OP_constx] = "L",
    [DW_OP_entry_value] = "E",
    [DW_OP_const_type] = "Tb",
    [DW_OP_regval_type] = "LT",
    [DW_OP_deref_type] = "1T",
    [DW_OP_xderef_type] = "1T",
    [DW_OP_convert] = "T",
    [DW_OP_reinterpret] = "T",
    [DW_OP_GNU_implicit_pointer] = "RL",
    [DW_OP_GNU_entry_value] = "E",
    [DW_OP_GNU_const_type] = "Tb",
    [DW_OP_GNU_regval_type] = "LT",
    [DW_OP_GNU_deref_type] = "1T",
    [DW_OP_GNU_convert] = "T",
    [DW_OP_GNU_reinterpret] = "T",
    [DW_OP_GNU_parameter_ref] = "U",
    [DW_OP_GNU_addr_index] = "L",
    [DW_OP_GNU_const_index] = "L",
    [DW_OP_GNU_variable_value] = "R",
};

static const char *operands_of(uint8_t operation)
{
    return operation >= DW_OP_breg0 && operation <= DW_OP_breg31 ? "L" : operands[operation] ?: "";
}

/* Returns the operand's value, unless it is a block. */
static uint64_t read_operand(const struct unit *unit, struct cursor *c, char kind)
{
    switch (kind) {
    case 'L':
    case 'T':
    case 'E':
        return cursor_uleb(c);
    case 'R':
        return cursor_sized(c, reference_size(unit));
    case 'U':
        return cursor_u32(c);
    case 'B':
    case 'b':
        cursor_bytes(c, kind == 'B' ? cursor_uleb(c) : cursor_u8(c));
        return 0;
    default:
        return cursor_sized(c, (unsigned)(kind - '0'));
    }
}

void note_expression(const struct unit *unit, struct cursor expression, enum debug_section section,
                     size_t position)
{
    struct cursor *c = &expression;
    while (cursor_left(c) > 0) {
        for (const char *kind = operands_of(cursor_u8(c)); *kind; kind++) {
            size_t start = c->pos;
            uint64_t value = read_operand(unit, c, *kind);
            if (*kind == 'R' && !c->failed)
                VECTOR_PUSH(
                    &unit->x->entry_references,
                    (struct late_offset){section, reference_size(unit), position + start, value});
        }
    }
}

/* `c` is at the operands. */
static bool needs_frame(const struct expression_rules *rules, uint8_t operation, struct cursor c)
{
    uint64_t number;
    if (operation >= DW_OP_reg0 && operation <= DW_OP_breg31)
        number = (unsigned)(operation - DW_OP_reg0) % 32;
    else if (operation == DW_OP_regx || operation == DW_OP_bregx ||
             operation == DW_OP_regval_type || operation == DW_OP_GNU_regval_type)
        number = cursor_uleb(&c);
    else
        return operation == DW_OP_fbreg || operation == DW_OP_call_frame_cfa ||
               strpbrk(operands_of(operation), "ERU");
    return number < 64 && (rules->frame_registers >> number & 1);
}

static void store_padded_leb(uint8_t *to, uint64_t value)
{
    for (unsigned i = 0; i < PADDED_LEB_SIZE; i++, value >>= 7)
        to[i] = (uint8_t)((value & 0x7f) | (i + 1 < PADDED_LEB_SIZE ? 0x80 : 0));
}

static bool rewrite_reference(const struct expression_rules *rules, char kind, uint64_t value,
                              struct buffer *out)
{
    if (!rules->entries)
        return false;
    if (kind == 'R') {
        buffer_sized(out, moved_offset(rules->entries, value), reference_size(rules->from));
        return true;
    }
    /* 0 is the generic type. */
    value = value ? moved_offset(rules->entries, rules->from->start + value) - rules->new_start : 0;
    if (kind == 'U')
        buffer_u32(out, (uint32_t)value);
    else
        store_padded_leb(buffer_extend(out, PADDED_LEB_SIZE), value);
    return true;
}

/* The block of an entry value cannot hold another. */
static bool rewrite_operations(const struct expression_rules *rules, struct cursor c,
                               bool is_nested, struct buffer *out);

static bool rewrite_operation(const struct expression_rules *rules, struct cursor *c,
                              bool is_nested, struct buffer *out)
{
    uint8_t operation = cursor_u8(c);
    if (operation == DW_OP_call2 || (rules->lacks_frame && needs_frame(rules, operation, *c)))
        return false;
    bool is_address = operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index;
    if (rules->leaves_unit &&
        (is_address || operation == DW_OP_constx || operation == DW_OP_GNU_const_index)) {
        buffer_u8(out, is_address ? DW_OP_addr : DW_OP_const8u);
        buffer_u64(out, indexed_address(rules->from, cursor_uleb(c)));
        return true;
    }
    buffer_u8(out, operation);
    for (const char *kind = operands_of(operation); *kind; kind++) {
        size_t start = c->pos;
        uint64_t value = read_operand(rules->from, c, *kind);
        if (*kind == 'E') {
            size_t size_field = out->size;
            buffer_u8(out, 0);
            if (is_nested || !rewrite_operations(rules, cursor_slice(c, value), true, out) ||
                out->size - size_field > INT8_MAX)
                return false;
            out->data[size_field] = (uint8_t)(out->size - size_field - 1);
        } else if (rules->leaves_unit && strchr("RTU", *kind)) {
            if (!rewrite_reference(rules, *kind, value, out))
                return false;
        } else {
            buffer_bytes(out, c->data + start, c->pos - start);
        }
    }
    return true;
}

/* `starts` leads from where each operation started to where it starts in `out`. */
static bool aim_branches(struct cursor c, const moved_offset_vector *starts, struct buffer *out)
{
    for (size_t i = 0; i + 1 < starts->count; i++) {
        const struct moved_offset *start = &starts->items[i];
        if (c.data[start->from] != DW_OP_bra && c.data[start->from] != DW_OP_skip)
            continue;
        uint64_t target = start[1].from + (uint64_t)(int16_t)load_u16(c.data + start->from + 1);
        int64_t distance = (int64_t)(moved_offset(starts, target) - start[1].to);
        if (!fits_signed(distance, 16))
            return false;
        store_u16(out->data + start->to + 1, (uint16_t)distance);
    }
    return true;
}

static bool rewrite_operations(const struct expression_rules *rules, struct cursor c,
                               bool is_nested, struct buffer *out)
{
    if (c.size == 0)
        return !c.failed;
    bool may_branch = memchr(c.data, DW_OP_bra, c.size) || memchr(c.data, DW_OP_skip, c.size);
    moved_offset_vector starts = {0};
    bool ok = true;
    for (; ok && !c.failed; ok = rewrite_operation(rules, &c, is_nested, out)) {
        if (may_branch)
            VECTOR_PUSH(&starts, (struct moved_offset){c.pos, out->size});
        if (cursor_left(&c) == 0)
            break;
    }
    ok = ok && !c.failed && aim_branches(c, &starts, out);
    VECTOR_FREE(&starts);
    return ok;
}

bool rewrite_expression(const struct expression_rules *rules, struct cursor expression,
                        struct buffer *out)
{
    return rewrite_operations(rules, expression, false, out);
}
