#include "dwarf/unwind.h"

#include "base/cursor.h"
#include "base/sort.h"

#include <dwarf.h>

enum { RULE_LIMIT = 64, REMEMBERED_LIMIT = 16 };

/* Rules are shared between rows, and copied to the end of the table when one changes. */
struct machine {
    struct unwind_table *table;
    const struct cie *cie;
    struct cursor in;
    struct unwind_row row, initial, remembered[REMEMBERED_LIMIT];
    unsigned remembered_count;
    bool rules_are_shared;
};

static int32_t narrow(struct machine *m, int64_t value, int32_t factor)
{
    m->in.failed |= !fits_signed(value, 32) || !fits_signed(value * factor, 32);
    return m->in.failed ? 0 : (int32_t)(value * factor);
}

static int32_t read_unsigned(struct machine *m, int32_t factor)
{
    uint64_t value = cursor_uleb(&m->in);
    return narrow(m, (int64_t)MINIMUM(value, INT64_MAX), factor);
}

static int32_t read_signed(struct machine *m)
{
    return narrow(m, cursor_sleb(&m->in), m->cie->data_alignment);
}

static uint16_t read_column(struct machine *m)
{
    uint64_t column = cursor_uleb(&m->in);
    m->in.failed |= column > UINT16_MAX;
    return (uint16_t)column;
}

static struct rule read_expression(struct machine *m, uint16_t column, enum rule_kind kind)
{
    int32_t size = read_unsigned(m, 1);
    return (struct rule){cursor_bytes(&m->in, (uint64_t)size), size, column, (uint16_t)kind};
}

static void set_rule(struct machine *m, struct rule rule)
{
    struct unwind_table *table = m->table;
    struct unwind_row *row = &m->row;
    VECTOR_RESERVE(&table->rules, table->rules.count + RULE_LIMIT + 1);
    if (m->rules_are_shared) {
        memcpy(table->rules.items + table->rules.count, table->rules.items + row->first_rule,
               row->rule_count * sizeof rule);
        row->first_rule = (uint32_t)table->rules.count;
        m->rules_are_shared = false;
    }
    struct rule *rules = table->rules.items + row->first_rule;
    unsigned place = 0;
    while (place < row->rule_count && rules[place].column < rule.column)
        place++;
    unsigned rest = place + (place < row->rule_count && rules[place].column == rule.column);
    unsigned new_rest = place + (rule.kind != RULE_UNSET);
    memmove(rules + new_rest, rules + rest, (row->rule_count - rest) * sizeof rule);
    if (rule.kind != RULE_UNSET)
        rules[place] = rule;
    row->rule_count = (uint16_t)(row->rule_count + new_rest - rest);
    table->rules.count = row->first_rule + row->rule_count;
    m->in.failed |= row->rule_count >= RULE_LIMIT;
}

static void set_simple_rule(struct machine *m, uint16_t column, enum rule_kind kind, int32_t value)
{
    set_rule(m, (struct rule){NULL, value, column, (uint16_t)kind});
}

static void restore_rule(struct machine *m, uint16_t column)
{
    struct rule rule = {.column = column};
    for (unsigned i = 0; i < m->initial.rule_count; i++)
        if (m->table->rules.items[m->initial.first_rule + i].column == column)
            rule = m->table->rules.items[m->initial.first_rule + i];
    set_rule(m, rule);
}

/* No instruction undefines the CFA, so a row without one could not be written after another. */
static void add_row(struct machine *m)
{
    m->in.failed |= m->row.cfa.kind == RULE_UNSET;
    VECTOR_PUSH(&m->table->rows, m->row);
}

static void advance(struct machine *m, uint64_t steps)
{
    if (steps == 0)
        return;
    add_row(m);
    m->row.address = add_saturating(m->row.address, steps * m->cie->code_alignment);
    m->rules_are_shared = true;
}

static void remember_state(struct machine *m)
{
    m->in.failed |= m->remembered_count == REMEMBERED_LIMIT;
    if (!m->in.failed)
        m->remembered[m->remembered_count++] = m->row;
    m->rules_are_shared = true;
}

static void restore_state(struct machine *m)
{
    m->in.failed |= m->remembered_count == 0;
    if (m->in.failed)
        return;
    struct unwind_row row = m->remembered[--m->remembered_count];
    row.address = m->row.address;
    row.arguments_size = m->row.arguments_size; /* libgcc keeps it apart from the saved state */
    m->row = row;
    m->rules_are_shared = true;
}

static bool run_cfa_instruction(struct machine *m, uint8_t opcode)
{
    struct rule *cfa = &m->row.cfa;
    switch (opcode) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        *cfa = (struct rule){.kind = RULE_REGISTER, .column = read_column(m)};
        cfa->value = opcode == DW_CFA_def_cfa ? read_unsigned(m, 1) : read_signed(m);
        return true;
    case DW_CFA_def_cfa_register:
        cfa->column = read_column(m);
        return cfa->kind == RULE_REGISTER;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        cfa->value = opcode == DW_CFA_def_cfa_offset ? read_unsigned(m, 1) : read_signed(m);
        return cfa->kind == RULE_REGISTER;
    case DW_CFA_def_cfa_expression:
        *cfa = read_expression(m, 0, RULE_EXPRESSION);
        return true;
    default:
        return false;
    }
}

static bool run_column_instruction(struct machine *m, uint8_t opcode)
{
    uint16_t column = read_column(m);
    int32_t factor = m->cie->data_alignment;
    switch (opcode) {
    case DW_CFA_offset_extended:
        set_simple_rule(m, column, RULE_OFFSET, read_unsigned(m, factor));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        set_simple_rule(m, column, RULE_OFFSET, read_unsigned(m, -factor));
        return true;
    case DW_CFA_offset_extended_sf:
        set_simple_rule(m, column, RULE_OFFSET, read_signed(m));
        return true;
    case DW_CFA_val_offset:
        set_simple_rule(m, column, RULE_VALUE_OFFSET, read_unsigned(m, factor));
        return true;
    case DW_CFA_val_offset_sf:
        set_simple_rule(m, column, RULE_VALUE_OFFSET, read_signed(m));
        return true;
    case DW_CFA_restore_extended:
        restore_rule(m, column);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        set_simple_rule(m, column, opcode == DW_CFA_undefined ? RULE_UNDEFINED : RULE_SAME, 0);
        return true;
    case DW_CFA_register:
        set_simple_rule(m, column, RULE_REGISTER, read_column(m));
        return true;
    case DW_CFA_expression:
        set_rule(m, read_expression(m, column, RULE_EXPRESSION));
        return true;
    case DW_CFA_val_expression:
        set_rule(m, read_expression(m, column, RULE_VALUE_EXPRESSION));
        return true;
    default:
        return false;
    }
}

static bool run_instruction(struct machine *m, uint8_t opcode)
{
    uint8_t operand = opcode & 0x3f;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        advance(m, operand);
        return true;
    case DW_CFA_advance_loc1:
        advance(m, cursor_u8(&m->in));
        return true;
    case DW_CFA_advance_loc2:
        advance(m, cursor_u16(&m->in));
        return true;
    case DW_CFA_advance_loc4:
        advance(m, cursor_u32(&m->in));
        return true;
    case DW_CFA_offset:
        set_simple_rule(m, operand, RULE_OFFSET, read_unsigned(m, m->cie->data_alignment));
        return true;
    case DW_CFA_restore:
        restore_rule(m, operand);
        return true;
    case DW_CFA_remember_state:
        remember_state(m);
        return true;
    case DW_CFA_restore_state:
        restore_state(m);
        return true;
    case DW_CFA_GNU_args_size:
        m->row.arguments_size = (uint32_t)read_unsigned(m, 1);
        return true;
    case DW_CFA_AARCH64_negate_ra_state:
        m->row.return_address_signed = !m->row.return_address_signed;
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_def_cfa_expression:
        return run_cfa_instruction(m, opcode);
    default:
        return run_column_instruction(m, opcode);
    }
}

static bool run_program(struct machine *m, const uint8_t *program, size_t size, uint64_t end)
{
    m->in = cursor_make(program, size);
    while (cursor_left(&m->in) > 0 && m->row.address < end)
        if (!run_instruction(m, cursor_u8(&m->in)))
            return false;
    return !m->in.failed;
}

bool unwind_add_rows(struct unwind_table *table, const struct cie *cie, const struct fde *fde,
                     struct unwind_row *initial)
{
    struct machine m;
    m.table = table;
    m.cie = cie;
    m.row = m.initial = (struct unwind_row){.address = fde->start};
    m.remembered_count = 0;
    m.rules_are_shared = true;
    VECTOR_RESERVE(&table->rules, RULE_LIMIT);
    uint64_t end = fde->start + fde->size;
    if (!run_program(&m, cie->program, cie->program_size, end) || m.row.address != fde->start)
        return false;
    *initial = m.initial = m.row;
    m.remembered_count = 0; /* a state from halfway through the CIE could not be written */
    m.rules_are_shared = true;
    if (!run_program(&m, fde->program, fde->program_size, end))
        return false;
    if (m.row.address < end)
        add_row(&m);
    return end > fde->start && !m.in.failed;
}

void unwind_table_clear(struct unwind_table *table)
{
    table->rows.count = table->rules.count = 0;
}

void unwind_table_free(struct unwind_table *table)
{
    VECTOR_FREE(&table->rows);
    VECTOR_FREE(&table->rules);
}

const struct unwind_row *unwind_row_at(const struct unwind_table *table, uint64_t address)
{
    return &table->rows.items[COUNT_BELOW(table->rows.items, table->rows.count, address + 1) - 1];
}

bool unwind_rows_equal(const struct unwind_table *a_table, const struct unwind_row *a,
                       const struct unwind_table *b_table, const struct unwind_row *b)
{
    if (!rules_equal(&a->cfa, &b->cfa) || a->rule_count != b->rule_count ||
        a->arguments_size != b->arguments_size ||
        a->return_address_signed != b->return_address_signed)
        return false;
    const struct rule *a_rules = a_table->rules.items + a->first_rule;
    const struct rule *b_rules = b_table->rules.items + b->first_rule;
    for (unsigned i = 0; a_rules != b_rules && i < a->rule_count; i++)
        if (!rules_equal(&a_rules[i], &b_rules[i]))
            return false;
    return true;
}

/* Looks at every byte, so an operand may be mistaken for the operation. That errs on the safe side.
 */
static bool rule_reads_register(const struct rule *rule, uint16_t column)
{
    return rule->expression && column < 32 &&
           memchr(rule->expression, DW_OP_breg0 + column, (size_t)rule->value);
}

bool unwind_reads_register(const struct unwind_table *table, uint16_t column)
{
    for (size_t i = 0; i < table->rows.count; i++)
        if (rule_reads_register(&table->rows.items[i].cfa, column))
            return true;
    for (size_t i = 0; i < table->rules.count; i++)
        if (rule_reads_register(&table->rules.items[i], column))
            return true;
    return false;
}

bool fde_starts_inside_frame(const struct fde *fde)
{
    uint8_t first = fde->program_size ? fde->program[0] : DW_CFA_nop;
    return (first & 0xc0) == DW_CFA_offset || first == DW_CFA_def_cfa ||
           first == DW_CFA_def_cfa_offset || first == DW_CFA_def_cfa_expression ||
           first == DW_CFA_def_cfa_register;
}
