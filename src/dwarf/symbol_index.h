/* The symbolizer's index from addresses to function symbols. */
#pragma once
#include "dwarf/debug_file.h"
#include "dwarf/spans.h"

struct symbol_index {
    VECTOR(struct code_symbol) symbols;
    span_index spans;
    struct arena names;
};

/* `separate` need not be open. Of several names for one address it keeps the one that perf would,
 * so that the two tools' reports can be compared. */
void symbol_index_build(struct symbol_index *index, const struct debug_file *binary,
                        const struct debug_file *separate);
void symbol_index_free(struct symbol_index *index);
