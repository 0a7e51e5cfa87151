/* What the input says of inlined and folded functions. Other units than their own need it, so it is
 * read before any unit is written. */
#pragma once
#include "dwarf/extend/file_table.h"
#include "dwarf/extend/survey.h"

struct source_unit {
    struct unit unit;
    struct line_table lines;
};

/* The part of a sequence that covers `range`, with some rows before it. */
struct row_slice {
    struct address_range range;
    uint32_t unit;
    size_t first, count;
};

struct sources {
    VECTOR(struct source_unit) units;
    struct survey survey;
    line_row_vector rows;
    VECTOR(struct row_slice) slices;
    span_index slice_spans;
};

/* Free them even if this fails. */
bool read_sources(struct sources *sources, struct debug_sections *x);
void sources_free(struct sources *sources);

/* NULL if no line program covers the address. */
const struct row_slice *source_rows_at(const struct sources *sources, uint64_t address);
