/* What describes a piece: its unwind program, its exception table and its runs. */
#pragma once
#include "dwarf/unwind.h"
#include "rewrite/lower.h"

/* Scratch memory. Starts zeroed. */
struct annotator {
    struct buffer bytes;
    struct unwind_table unwind;
    call_site_vector sites;
    u32_vector type_pointers;
};

/* The ops have their final offsets. */
void annotate_piece(struct annotator *a, const struct lowering *l, struct piece *piece,
                    struct arena *arena);
void annotator_free(struct annotator *a);

/* Fills `table` with the rows of all the function's fragments; `initial` is that of `part`. */
void read_unwind_rows(const struct program *program, const struct function *function, unsigned part,
                      struct unwind_table *table, struct unwind_row *initial);

/* Whether the table has a row for the address. */
bool has_unwind_row(const struct program *program, const struct function *function,
                    uint64_t address);
