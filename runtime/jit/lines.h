/* Reads the line tables of DWARF 2 to 5. The library needs libc alone, so this is not libdw's. */
#pragma once
#include "base/cursor.h"
#include "jit/fallible_buffer.h"

/* Relocated. Missing ones are empty. */
struct line_sections {
    struct cursor line, line_str, str, info, abbrev;
};

/* Holds from `address` to `end`. */
struct line_row {
    uint64_t address, end;
    uint32_t line;
    uint32_t path; /* an offset in the table's paths */
};

struct line_table {
    struct fallible_buffer rows; /* sorted */
    struct fallible_buffer paths;
};

/* Keeps what it could read of malformed tables. False if memory ran out. */
bool lines_read(const struct line_sections *sections, struct line_table *table);
void lines_free(struct line_table *table);
