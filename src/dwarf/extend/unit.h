/* Reads a unit's entries, with the place and the form of every value, so that they can be edited
 * and copied. libdw hides both. */
#pragma once
#include "dwarf/extend/sections.h"

enum { ATTRIBUTE_LIMIT = 256 }; /* of one entry */

struct attribute {
    uint32_t name, form;
    uint64_t value; /* for a block, its size; the block ends where the attribute does */
    size_t start, end;
};

struct abbreviation {
    uint64_t code;
    uint32_t tag;
    bool has_children;
    uint32_t first_attribute, attribute_count;
    size_t start, end; /* in .debug_abbrev */
};

struct entry {
    size_t offset;
    const struct abbreviation *abbreviation; /* NULL for the entry that ends a list of children */
    VECTOR(struct attribute) attributes;
};

struct unit {
    struct debug_sections *x;
    enum debug_section section;
    size_t start, first_entry, end;
    uint16_t version;
    uint8_t type, offset_size;
    bool is_split;              /* it lies in a .dwo or .dwp file */
    uint64_t id;                /* of a type unit, a skeleton or a split unit */
    size_t abbreviations_field; /* where the header holds their offset */

    uint64_t abbreviations_start, abbreviations_end; /* without the closing zero */
    VECTOR(struct abbreviation) abbreviations;       /* sorted by code */
    VECTOR(struct attribute) attribute_layouts;

    struct entry root;
    uint64_t base_address, addr_base, rnglists_base, loclists_base, str_offsets_base;
};

/* Reads the header and the root. One `unit`, zeroed at first, serves for each unit in turn. */
bool unit_read(struct unit *unit, struct debug_sections *x, enum debug_section section,
               size_t start);
void unit_free(struct unit *unit);

/* A cursor that ends with the unit. */
struct cursor unit_at(const struct unit *unit, size_t offset);
bool entry_read(const struct unit *unit, struct cursor *c, struct entry *entry);

uint64_t read_value(const struct unit *unit, struct cursor *c, uint32_t form);

/* Visits a unit's entries in order. One walk, zeroed at first, serves for each unit in turn. */
struct entry_walk {
    const struct unit *unit;
    struct cursor c;
    struct entry entry;
    u64_vector parents; /* the offsets of the entries around it, outermost first */
    size_t end;         /* after the walk: where the root's last child ends */
};

void walk_begin(struct entry_walk *walk, const struct unit *unit);
/* False at the end, or on a fault. */
bool walk_next(struct entry_walk *walk);
void walk_free(struct entry_walk *walk);

static inline bool is_inner_scope(uint32_t tag)
{
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

static inline bool is_call_site(uint32_t tag)
{
    return tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
}

static inline bool is_skeleton(const struct unit *unit)
{
    return unit->type == DW_UT_skeleton;
}

/* NULL if it has none. */
const struct attribute *entry_attribute(const struct entry *entry, uint32_t name);

bool is_address(const struct attribute *attribute);
uint64_t address_of(const struct unit *unit, const struct attribute *attribute);
uint64_t indexed_address(const struct unit *unit, uint64_t index);

/* A reference to an entry of the same unit. */
bool is_local_reference(const struct attribute *attribute);

bool is_indexed_string(const struct attribute *attribute);
/* Where .debug_str has it. */
uint64_t indexed_string_offset(const struct unit *unit, const struct attribute *attribute);
/* "" for anything but a string of this file. */
const char *string_of(const struct unit *unit, const struct attribute *attribute);

struct cursor block_of(const struct unit *unit, const struct attribute *attribute);
bool is_expression(const struct attribute *attribute);
bool is_location_list(const struct unit *unit, const struct attribute *attribute);

/* The form of an offset in another section. */
uint32_t offset_form(const struct unit *unit);
/* The size of a DW_FORM_ref_addr. */
uint8_t reference_size(const struct unit *unit);
