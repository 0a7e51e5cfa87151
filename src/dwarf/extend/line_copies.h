/* Gives the copies their rows in a unit's line program, and keeps breakpoints out of the patches.
 */
#pragma once
#include "dwarf/extend/sources.h"

/* Names a scope in the unit's own code (`call` is NO_INDEX), or in one of the inlined calls. */
static inline uint64_t scope_key(uint32_t call, uint32_t scope)
{
    return (uint64_t)(uint32_t)(call + 1) << 32 | scope;
}

/* A debugger gives a line one breakpoint in each block, at the lowest address. So any other place
 * that needs one gets a block of its own. */
struct extra_stop {
    uint64_t scope; /* a scope_key */
    uint64_t address;
    bool is_statement;
};

struct call_place {
    uint64_t scope; /* a scope_key */
    uint32_t call;  /* in `inlined_calls` */
    uint32_t file, line, column;
};

struct unit_lines {
    struct line_table table;
    line_row_vector rows;
    VECTOR(struct extra_stop) stops; /* sorted */
    VECTOR(struct call_place) calls; /* sorted */
};

/* `survey` is the unit's. The table can take more files until the lines are finished. */
void unit_lines_begin(struct unit_lines *lines, const struct unit *unit,
                      const struct survey *survey, const struct sources *sources,
                      bool has_location_lists);
/* Hands the new program to the unit's sections, and frees the lines. */
void unit_lines_finish(struct unit_lines *lines);
