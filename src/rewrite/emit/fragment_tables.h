/* Writes what describes an output fragment: its CFI program, its LSDA and its ranges in the address
 * map. */
#pragma once
#include "dwarf/unwind.h"
#include "rewrite/emit/lower.h"

/* One worker's scratch memory. Starts zeroed. */
struct table_writer {
    struct buffer bytes;
    struct unwind_table unwind;
    call_site_vector sites;
    u32_vector type_pointers;
};

/* The ops must have their final offsets. */
void write_fragment_tables(struct table_writer *w, const struct lowering *l,
                           struct fragment_state *state, struct arena *arena);
void table_writer_free(struct table_writer *w);
