#include "dwarf/unwind.h"

#include <dwarf.h>

static void write_advance(struct unwind_writer *w, uint32_t offset)
{
    uint32_t steps = (offset - w->offset) / w->cie->code_alignment;
    w->offset = offset;
    if (steps > UINT16_MAX) {
        buffer_u8(w->out, DW_CFA_advance_loc4);
        buffer_u32(w->out, steps);
    } else if (steps > UINT8_MAX) {
        buffer_u8(w->out, DW_CFA_advance_loc2);
        buffer_u16(w->out, (uint16_t)steps);
    } else if (steps > 0x3f) {
        buffer_u8(w->out, DW_CFA_advance_loc1);
        buffer_u8(w->out, (uint8_t)steps);
    } else if (steps > 0) {
        buffer_u8(w->out, (uint8_t)(DW_CFA_advance_loc | steps));
    }
}

static void write_expression(struct buffer *out, const struct rule *rule)
{
    buffer_uleb(out, (uint64_t)rule->value);
    buffer_bytes(out, rule->expression, (size_t)rule->value);
}

static void write_with_column(struct buffer *out, uint8_t opcode, uint16_t column)
{
    buffer_u8(out, opcode);
    buffer_uleb(out, column);
}

static void write_cfa(struct unwind_writer *w, const struct rule *cfa)
{
    const struct rule *old = &w->current.cfa;
    if (cfa->kind == RULE_EXPRESSION) {
        buffer_u8(w->out, DW_CFA_def_cfa_expression);
        write_expression(w->out, cfa);
    } else if (cfa->value < 0) {
        write_with_column(w->out, DW_CFA_def_cfa_sf, cfa->column);
        buffer_sleb(w->out, (int64_t)cfa->value / w->cie->data_alignment);
    } else {
        if (old->kind == RULE_REGISTER && old->column == cfa->column)
            buffer_u8(w->out, DW_CFA_def_cfa_offset);
        else
            write_with_column(w->out, DW_CFA_def_cfa, cfa->column);
        buffer_uleb(w->out, (uint64_t)cfa->value);
    }
}

static void write_rule(struct unwind_writer *w, const struct rule *rule)
{
    struct buffer *out = w->out;
    int64_t factored = (int64_t)rule->value / w->cie->data_alignment;
    if (rule->kind == RULE_OFFSET && factored >= 0 && rule->column <= 0x3f) {
        buffer_u8(out, (uint8_t)(DW_CFA_offset | rule->column));
        buffer_uleb(out, (uint64_t)factored);
        return;
    }
    static const uint8_t opcodes[] = {
        [RULE_UNDEFINED] = DW_CFA_undefined,
        [RULE_SAME] = DW_CFA_same_value,
        [RULE_OFFSET] = DW_CFA_offset_extended_sf,
        [RULE_VALUE_OFFSET] = DW_CFA_val_offset_sf,
        [RULE_REGISTER] = DW_CFA_register,
        [RULE_EXPRESSION] = DW_CFA_expression,
        [RULE_VALUE_EXPRESSION] = DW_CFA_val_expression,
    };
    write_with_column(out, opcodes[rule->kind], rule->column);
    if (rule->kind == RULE_OFFSET || rule->kind == RULE_VALUE_OFFSET)
        buffer_sleb(out, factored);
    else if (rule->kind == RULE_REGISTER)
        buffer_uleb(out, (uint64_t)rule->value);
    else if (rule->expression)
        write_expression(out, rule);
}

/* A column that the CIE sets never becomes unset, so restoring it unsets it. */
static void write_unset(struct buffer *out, uint16_t column)
{
    if (column <= 0x3f)
        buffer_u8(out, (uint8_t)(DW_CFA_restore | column));
    else
        write_with_column(out, DW_CFA_restore_extended, column);
}

static void write_rules(struct unwind_writer *w, const struct unwind_row *row)
{
    const struct rule *old = w->table->rules.items + w->current.first_rule;
    const struct rule *new = w->table->rules.items + row->first_rule;
    const struct rule *old_end = old + w->current.rule_count, *new_end = new + row->rule_count;
    while (old < old_end || new < new_end) {
        if (new == new_end || (old < old_end && old->column < new->column)) {
            write_unset(w->out, old++->column);
            continue;
        }
        bool is_replaced = old < old_end && old->column == new->column;
        if (!is_replaced || !rules_equal(old, new))
            write_rule(w, new);
        old += is_replaced;
        new ++;
    }
}

void unwind_write_state(struct unwind_writer *w, uint32_t offset, const struct unwind_row *row)
{
    if (unwind_rows_equal(w->table, &w->current, w->table, row))
        return;
    write_advance(w, offset);
    if (!rules_equal(&w->current.cfa, &row->cfa))
        write_cfa(w, &row->cfa);
    write_rules(w, row);
    if (row->arguments_size != w->current.arguments_size) {
        buffer_u8(w->out, DW_CFA_GNU_args_size);
        buffer_uleb(w->out, row->arguments_size);
    }
    if (row->return_address_signed != w->current.return_address_signed)
        buffer_u8(w->out, DW_CFA_AARCH64_negate_ra_state);
    w->current = *row;
}
