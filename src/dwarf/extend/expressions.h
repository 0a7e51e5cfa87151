/* Finds the references in DWARF expressions (2.5), and rewrites expressions for another place. */
#pragma once
#include "dwarf/extend/unit.h"

/* Notes the references to other units in an expression, which the output holds at `position`. */
void note_expression(const struct unit *unit, struct cursor expression, enum debug_section section,
                     size_t position);

struct expression_rules {
    const struct unit *from;
    bool leaves_unit;
    /* For inlined code: refuses whatever depends on the function's frame or on these registers. */
    bool lacks_frame;
    uint64_t frame_registers;
    /* For a unit that is written anew: where each of its entries goes, and where it starts. The
     * size of the result does not depend on them. Without them, references are refused. */
    const moved_offset_vector *entries;
    uint64_t new_start;
};

/* Appends the expression as the rules need it. False, with some of it appended, if it cannot be. */
bool rewrite_expression(const struct expression_rules *rules, struct cursor expression,
                        struct buffer *out);
