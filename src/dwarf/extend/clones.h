/* Writes the entries that describe a unit's copies, at the end of the output's .debug_info. */
#pragma once
#include "dwarf/extend/entry_writer.h"
#include "dwarf/extend/line_copies.h"

/* One `cloner`, zeroed at first, serves for each unit in turn. */
struct cloner {
    const struct unit *unit;
    size_t unit_position; /* in the output */
    const struct sources *sources;
    struct survey survey;
    struct unit_lines lines;

    struct entry_writer writer;
    struct list_writer lists;
    size_t first_entry_reference, first_list_reference; /* of the entry being written */

    /* These lead to offsets from the start of the unit. */
    struct table clone_of_function; /* by the same of the original */
    struct table abstract_callees;  /* by the callee's address */

    /* Scratch. */
    struct entry entry;
    struct buffer expressions;
    address_range_vector ranges, copies;
    u64_vector stops;
    location_vector locations, copied_locations;
};

/* What is being cloned. */
struct clone_source {
    const struct unit *unit;
    const struct line_table *lines;
    const struct survey *survey;
    const struct code_map *map;
    uint32_t call;               /* in `inlined_calls`, or NO_INDEX for the unit's own code */
    struct address_range window; /* of the copies that this clone describes */
};

void cloner_begin(struct cloner *cloner, const struct unit *unit, size_t unit_position);
void cloner_free(struct cloner *cloner);

/* Needs the survey and the lines. */
void clone_functions(struct cloner *cloner);

/* In clone_attributes.c. The attributes are those of `cloner->entry`. */

void begin_clone(struct cloner *cloner, uint32_t tag, bool has_children);
/* Returns the position of the entry's values in the output. */
size_t end_clone(struct cloner *cloner);

/* Sets `copies` to the copies of `ranges`. If `entrance` is not 0, the first starts there. */
void find_copies(struct cloner *cloner, const struct clone_source *source, uint64_t entrance);
/* Adds `copies` as the entry's code. */
void add_copies(struct cloner *cloner);

/* Adds what holds for the copy in place of the attribute, which may be nothing. */
void add_attribute(struct cloner *cloner, const struct clone_source *source,
                   const struct attribute *attribute);

/* Notes the references in an attribute whose value the output holds at `position`. */
void note_references(const struct unit *unit, const struct attribute *attribute, size_t position);
