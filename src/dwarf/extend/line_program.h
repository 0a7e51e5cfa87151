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

struct line_header {
    uint8_t instruction_size;
    bool starts_as_statement;
    int8_t line_base;
    uint8_t line_range, opcode_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 */
};

/* `c` is after the initial length, and is left at the program. Both fail through `c`. */
void read_line_header(struct cursor *c, uint8_t offset_size, struct line_header *header);
/* Every sequence that it adds is complete. */
void read_line_rows(struct cursor *c, const struct line_header *header, line_row_vector *rows);

void write_line_rows(const struct line_header *header, const line_row_vector *rows,
                     struct buffer *out);
