#include "dwarf/extend/line_program.h"

bool next_sequence(const line_row_vector *rows, struct sequence *sequence)
{
    size_t first =
        sequence->rows ? (size_t)(sequence->rows - rows->items) + sequence->count + 1 : 0;
    for (size_t last = first; last < rows->count; last++) {
        if (rows->items[last].flags & ROW_END_SEQUENCE) {
            *sequence = (struct sequence){rows->items + first, last - first};
            return true;
        }
    }
    return false;
}

bool describes_code(const struct debug_sections *x, struct sequence sequence)
{
    for (size_t i = 0; i < sequence.count; i++)
        if (sequence.rows[i].address > sequence.rows[i + 1].address)
            return false;
    return sequence.rows->address >= x->code_start;
}

void read_line_header(struct cursor *c, struct line_header *header)
{
    header->offset_size = enter_contribution(c);
    header->start = c->pos;
    uint16_t version = header->version = cursor_u16(c);
    if (version >= 5)
        cursor_u16(c); /* the sizes of an address and of a segment selector */
    struct cursor fields = cursor_slice(c, cursor_sized(c, header->offset_size));
    header->end = c->pos;
    header->fields_start = c->pos - fields.size;
    header->instruction_size = cursor_u8(&fields);
    uint8_t operations_per_instruction = version >= 4 ? cursor_u8(&fields) : 1;
    header->starts_as_statement = cursor_u8(&fields) != 0;
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_bytes(&fields, header->opcode_base - 1U);
    header->lists_start = header->fields_start + fields.pos;
    c->failed |= fields.failed || version < 2 || version > 5 || operations_per_instruction > 1 ||
                 header->instruction_size == 0 || header->line_range == 0 ||
                 header->opcode_base <= DW_LNS_fixed_advance_pc;
}

static struct line_row first_state(const struct line_header *header)
{
    return (struct line_row){
        .file = 1, .line = 1, .flags = header->starts_as_statement ? ROW_STATEMENT : 0};
}

static void add_row(struct line_row *state, line_row_vector *rows)
{
    VECTOR_PUSH(rows, *state);
    state->flags &= ROW_STATEMENT;
    state->discriminator = 0;
}

static void run_extended(struct cursor *c, const struct line_header *header, struct line_row *state,
                         line_row_vector *rows)
{
    struct cursor operation = cursor_slice(c, cursor_uleb(c));
    switch (cursor_u8(&operation)) {
    case DW_LNE_end_sequence:
        state->flags |= ROW_END_SEQUENCE;
        add_row(state, rows);
        *state = first_state(header);
        break;
    case DW_LNE_set_address:
        state->address = cursor_u64(&operation);
        break;
    case DW_LNE_set_discriminator:
        state->discriminator = (uint32_t)cursor_uleb(&operation);
        break;
    case DW_LNE_define_file:
        c->failed = true; /* no compiler writes it, and the rows alone would lose it */
        break;
    default:
        break;
    }
}

void read_line_rows(struct cursor *c, const struct line_header *header, line_row_vector *rows)
{
    struct line_row state = first_state(header);
    uint64_t step = header->instruction_size;
    while (cursor_left(c) > 0) {
        uint8_t opcode = cursor_u8(c);
        if (opcode >= header->opcode_base) {
            int special = opcode - header->opcode_base;
            state.address += step * (unsigned)(special / header->line_range);
            state.line += (uint32_t)(header->line_base + special % header->line_range);
            add_row(&state, rows);
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended(c, header, &state, rows);
            break;
        case DW_LNS_copy:
            add_row(&state, rows);
            break;
        case DW_LNS_advance_pc:
            state.address += step * cursor_uleb(c);
            break;
        case DW_LNS_advance_line:
            state.line += (uint32_t)cursor_sleb(c);
            break;
        case DW_LNS_set_file:
            state.file = (uint32_t)cursor_uleb(c);
            break;
        case DW_LNS_set_column:
            state.column = (uint32_t)cursor_uleb(c);
            break;
        case DW_LNS_negate_stmt:
            state.flags ^= ROW_STATEMENT;
            break;
        case DW_LNS_set_basic_block:
            state.flags |= ROW_BASIC_BLOCK;
            break;
        case DW_LNS_const_add_pc:
            state.address += step * ((255U - header->opcode_base) / header->line_range);
            break;
        case DW_LNS_fixed_advance_pc:
            state.address += cursor_u16(c);
            break;
        case DW_LNS_set_prologue_end:
            state.flags |= ROW_PROLOGUE_END;
            break;
        case DW_LNS_set_epilogue_begin:
            state.flags |= ROW_EPILOGUE_BEGIN;
            break;
        default:
            for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
                cursor_uleb(c);
        }
    }
    c->failed |= rows->count > 0 && !(VECTOR_LAST(rows).flags & ROW_END_SEQUENCE);
}

static void write_extended(struct buffer *out, uint8_t opcode, size_t operand_size)
{
    buffer_u8(out, 0);
    buffer_uleb(out, 1 + operand_size);
    buffer_u8(out, opcode);
}

static void write_with_operand(struct buffer *out, uint8_t opcode, uint64_t operand)
{
    buffer_u8(out, opcode);
    buffer_uleb(out, operand);
}

static void write_details(const struct line_header *header, const struct line_row *state,
                          const struct line_row *row, struct buffer *out)
{
    if (row->file != state->file)
        write_with_operand(out, DW_LNS_set_file, row->file);
    if (row->column != state->column)
        write_with_operand(out, DW_LNS_set_column, row->column);
    if (row->discriminator) {
        write_extended(out, DW_LNE_set_discriminator,
                       (size_t)(38 - __builtin_clz(row->discriminator)) / 7);
        buffer_uleb(out, row->discriminator);
    }
    if ((row->flags ^ state->flags) & ROW_STATEMENT)
        buffer_u8(out, DW_LNS_negate_stmt);
    if (row->flags & ROW_BASIC_BLOCK)
        buffer_u8(out, DW_LNS_set_basic_block);
    if ((row->flags & ROW_PROLOGUE_END) && header->opcode_base > DW_LNS_set_prologue_end)
        buffer_u8(out, DW_LNS_set_prologue_end);
    if ((row->flags & ROW_EPILOGUE_BEGIN) && header->opcode_base > DW_LNS_set_epilogue_begin)
        buffer_u8(out, DW_LNS_set_epilogue_begin);
}

/* Advances, and adds the row: with one special opcode where the steps are small enough. */
static void write_step(const struct line_header *header, uint64_t instructions, int64_t lines,
                       struct buffer *out)
{
    if (lines != 0 &&
        (lines < header->line_base || lines >= header->line_base + header->line_range)) {
        buffer_u8(out, DW_LNS_advance_line);
        buffer_sleb(out, lines);
        lines = 0;
    }
    int64_t line_part = lines - header->line_base;
    int64_t room = 255 - header->opcode_base - line_part;
    bool has_special = line_part >= 0 && line_part < header->line_range && room >= 0;
    if (instructions > (has_special ? (uint64_t)room / header->line_range : 0)) {
        write_with_operand(out, DW_LNS_advance_pc, instructions);
        instructions = 0;
    }
    if (has_special) {
        buffer_u8(out, (uint8_t)(header->opcode_base + (uint64_t)line_part +
                                 instructions * header->line_range));
        return;
    }
    buffer_u8(out, DW_LNS_advance_line);
    buffer_sleb(out, lines);
    buffer_u8(out, DW_LNS_copy);
}

void write_line_rows(const struct line_header *header, const line_row_vector *rows,
                     struct buffer *out)
{
    struct line_row state = first_state(header);
    size_t names_file_at = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const struct line_row *row = &rows->items[i];
        bool is_first = i == 0 || (row[-1].flags & ROW_END_SEQUENCE);
        if (is_first || row->address < state.address ||
            (row->address - state.address) % header->instruction_size != 0) {
            write_extended(out, DW_LNE_set_address, 8);
            buffer_u64(out, row->address);
            state.address = row->address;
        }
        /* GNU addr2line 2.40 starts a sequence of DWARF 5 with the wrong file. The remedy has to
         * wait for the rows that begin_patch hides from gdb, which it would bring back. */
        if (is_first)
            names_file_at = i + (row->line == 0 && (row->flags & ROW_STATEMENT) ? 2 : 0);
        if (i == names_file_at && row->file == state.file)
            write_with_operand(out, DW_LNS_set_file, row->file);
        uint64_t instructions = (row->address - state.address) / header->instruction_size;
        if (row->flags & ROW_END_SEQUENCE) {
            write_with_operand(out, DW_LNS_advance_pc, instructions);
            write_extended(out, DW_LNE_end_sequence, 0);
            state = first_state(header);
        } else {
            write_details(header, &state, row, out);
            write_step(header, instructions, (int64_t)row->line - state.line, out);
            state = *row;
        }
    }
}
