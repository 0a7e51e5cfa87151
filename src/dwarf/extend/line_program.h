/* Turns a line program into rows and back (6.2). */
#pragma once
#include "dwarf/extend/sections.h"

enum row_flag {
    ROW_STATEMENT = 1,
    ROW_BASIC_BLOCK = 2,
    ROW_PROLOGUE_END = 4,
    ROW_EPILOGUE_BEGIN = 8,
    ROW_END_SEQUENCE = 16,
};

struct line_row {
    uint64_t address;
    uint32_t file, line, column, discriminator;
    uint8_t flags;
};
typedef VECTOR(struct line_row) line_row_vector;

/* How far to look back for a row that has a line. */
enum { LOOK_BACK_LIMIT = 16 };

struct sequence {
    const struct line_row *rows;
    size_t count; /* without the row that ends it */
};

/* `sequence` starts zeroed. False after the last. */
bool next_sequence(const line_row_vector *rows, struct sequence *sequence);

static inline struct address_range sequence_range(struct sequence sequence)
{
    return (struct address_range){sequence.rows[0].address, sequence.rows[sequence.count].address};
}

/* False for code that the linker discarded. */
bool describes_code(const struct debug_sections *x, struct sequence sequence);

struct line_header {
    uint16_t version;
    uint8_t offset_size;
    /* Offsets: after the initial length, after the header's length, of the folders, of the code. */
    size_t start, fields_start, lists_start, end;
    uint8_t instruction_size;
    bool starts_as_statement;
    int8_t line_base;
    uint8_t line_range, opcode_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 */
};

/* `c` is left at the program, and ends with it. Both fail through `c`. */
void read_line_header(struct cursor *c, struct line_header *header);
/* Every sequence that it adds is complete. */
void read_line_rows(struct cursor *c, const struct line_header *header, line_row_vector *rows);

void write_line_rows(const struct line_header *header, const line_row_vector *rows,
                     struct buffer *out);
