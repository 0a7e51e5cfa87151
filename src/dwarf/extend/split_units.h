/* Writes split units anew as whole ones, in forms that need no table of offsets or addresses. */
#pragma once
#include "dwarf/extend/entry_writer.h"
#include "dwarf/extend/lists.h"

struct joiner {
    struct debug_sections *x;
    u64_vector skeletons; /* their offsets */
    struct table skeleton_by_id;
    struct table type_units; /* a set of signatures */
    struct table strings;    /* to offsets in the output */

    /* The unit in hand. */
    struct unit skeleton, from, to;
    moved_offset_vector entries;
    bool is_measuring;
    struct entry_writer writer;
    struct list_writer lists;

    /* Scratch. */
    struct entry_walk walk;
    struct buffer expressions;
    address_range_vector ranges;
    location_vector locations;
};

/* Appends to the output the units in one section of `split`, whose `in` is a .dwo file or one row
 * of a package. A fault is left in `split`. */
void join_units(struct joiner *joiner, struct debug_sections *split, enum debug_section section);
void joiner_free(struct joiner *joiner);
