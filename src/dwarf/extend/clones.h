/* Writes the entries that describe a function's copy, at the end of the output's .debug_info. */
#pragma once
#include "dwarf/extend/lists.h"

/* A call site's reference to the function that it calls. */
struct callee_reference {
    size_t position; /* in the output */
    uint64_t callee; /* from the start of the unit */
    bool is_in_copy;
};

struct cloner {
    const struct unit *unit;
    struct list_writer lists;
    size_t unit_position; /* in the output */

    /* The abbreviations that the clones add to the unit's, one after the other. */
    struct buffer abbreviations;
    struct table abbreviation_index;
    u64_vector abbreviation_starts;

    struct table clone_of_function; /* both from the start of the unit */
    VECTOR(struct callee_reference) callee_references;

    /* Scratch. */
    struct entry entry;
    struct buffer layout, values;
    address_range_vector ranges, copies;
    location_vector locations, copied_locations;
};

/* One `cloner`, zeroed at first, serves for each unit in turn. */
void cloner_begin(struct cloner *cloner, const struct unit *unit, size_t unit_position);
void cloner_free(struct cloner *cloner);

/* Sets `copies` to the copies of the entry's code, the one where it is entered first. */
void find_copies(struct cloner *cloner, const struct entry *entry);

/* `scopes` are the offsets of the entries around the function, outermost first. */
void clone_function(struct cloner *cloner, size_t offset, const uint64_t *scopes,
                    size_t scope_count);

/* Notes the references in an attribute whose value the output holds at `position`. */
void note_references(struct cloner *cloner, uint32_t tag, const struct attribute *attribute,
                     size_t position, bool is_in_copy);
