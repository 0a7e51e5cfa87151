/* Range lists and location lists (2.17.3, 2.6.2), in the forms of DWARF 5 and of earlier ones. */
#pragma once
#include "dwarf/extend/expressions.h"

struct location {
    struct address_range range;
    size_t expression, expression_size; /* as read, in the input's section of location lists */
};
typedef VECTOR(struct location) location_vector;

static inline enum debug_section range_section(const struct unit *unit)
{
    return unit->version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES;
}

static inline enum debug_section location_section(const struct unit *unit)
{
    return unit->version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC;
}

static inline struct location_changes *location_changes_of(const struct unit *unit)
{
    return unit->version >= 5 ? &unit->x->loclists : &unit->x->loc;
}

/* Where the input holds the offset of a list that `attribute` names by index. */
uint64_t list_index_position(const struct unit *unit, const struct attribute *attribute);

/* Both replace the vector's content. Ranges that are empty or were discarded are left out. The
 * second returns the offset where the list ends. */
void read_ranges(const struct unit *unit, const struct entry *entry, address_range_vector *ranges);
uint64_t read_locations(const struct unit *unit, const struct attribute *attribute,
                        location_vector *locations);

/* Appends one unit's new lists to the output. */
struct list_writer {
    const struct unit *unit;
    size_t ranges_start;    /* of the contribution; 0 before the first list */
    uint64_t rnglists_base; /* in the output, after move_range_table */
    struct added_lists locations;
    u64_vector location_starts; /* list_writer_finish frees it */
};

/* LLVM reads no list behind the table that a unit names as its base. So such a unit gets a copy of
 * that table, which the new lists continue. */
void move_range_table(struct list_writer *writer);

/* Both return the offset of the list. */
uint64_t write_ranges(struct list_writer *writer, const address_range_vector *ranges);
uint64_t write_locations(struct list_writer *writer, const location_vector *locations,
                         const uint8_t *expressions);
void list_writer_finish(struct list_writer *writer);

/* Puts the unit's base address in front of an old list. Returns what a reference to it must be. */
uint64_t add_base_address(const struct unit *unit, uint64_t list);

/* 7.28, 7.29. Returns what end_contribution takes. */
size_t begin_lists(const struct unit *unit, struct buffer *out, size_t offset_count);

/* Rewrites the expressions into `out`, and removes the locations where that fails. */
void rewrite_locations(const struct expression_rules *rules, location_vector *locations,
                       struct buffer *out);
