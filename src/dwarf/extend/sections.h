/* The state that the parts of extend_debug_info share. Section numbers cite DWARF 5. */
#pragma once
#include "base/table.h"
#include "dwarf/extend/extend.h"
#include "dwarf/spans.h"

#include <dwarf.h>

enum debug_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_ARANGES,
    DEBUG_MACRO,
    /* The output has these only if something is added to them. */
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_FRAME,
    DEBUG_SECTION_COUNT,
};
extern const char *const debug_section_names[DEBUG_SECTION_COUNT];

enum { ENTRY_DEPTH_LIMIT = 1000 };

/* An offset in the output that is known only once every unit is written. */
struct late_offset {
    enum debug_section section;
    uint8_t size;
    size_t position;
    uint64_t old_value;
};
typedef VECTOR(struct late_offset) late_offset_vector;

/* Code that a unit, or its line program, has gained. */
struct gained_range {
    uint64_t owner; /* its offset in the input */
    struct address_range range;
};

/* A unit's new location lists. They are written at the end of their section, and then moved to
 * follow its old ones, as readelf complains of any other order. */
struct added_lists {
    uint64_t after; /* the end of the old ones */
    uint64_t start, end;
    bool has_own_header;
    bool is_prefix; /* no lists, but a base address for the old list at `after` */
};
typedef VECTOR(struct added_lists) added_lists_vector;

/* What refers to .debug_loc or to .debug_loclists, and what is added to it. */
struct location_changes {
    late_offset_vector references;
    added_lists_vector additions;
};

struct moved_offset {
    uint64_t from, to;
};
typedef VECTOR(struct moved_offset) moved_offset_vector;

/* `moves` is sorted. An offset moves as far as the last one at or before it. */
uint64_t moved_offset(const moved_offset_vector *moves, uint64_t offset);

struct debug_sections {
    const struct code_changes *changes;
    const struct code_map *map; /* of `changes` */
    uint64_t code_start;        /* what a linker discarded is described as lying below it */
    struct cursor in[DEBUG_SECTION_COUNT];
    struct cursor shared_strings; /* of the file that dwz made, if there is one */
    struct buffer out[DEBUG_SECTION_COUNT];

    moved_offset_vector unit_offsets, line_offsets;
    late_offset_vector entry_references, line_references;
    VECTOR(struct gained_range) gained_ranges;
    VECTOR(struct buffer) new_line_programs;
    struct table new_line_program_at; /* by the offset of the old one */
    /* From the offset of a skeleton to the index of the whole unit that takes its place. */
    struct table joined_skeletons;
    u64_vector joined_units;
    struct buffer joined[DEBUG_SECTION_COUNT]; /* what `in` is, if units were joined */
    struct location_changes loc, loclists;
    /* From the base of a table of range lists to that of its copy. */
    struct table moved_range_tables;
    uint64_t moved_range_bytes;
    size_t last_range_table; /* in the output, as end_contribution takes it */

    /* The first fault in the input. It sticks, as a cursor's failure does. */
    const char *fault;
    enum debug_section faulty_section;
    uint64_t fault_offset;
};

/* Fills `out` from `in`. Free the sections either way. */
bool extend_sections(struct debug_sections *x);
void debug_sections_free(struct debug_sections *x);

/* Is false. */
bool note_fault(struct debug_sections *x, enum debug_section section, uint64_t offset,
                const char *fault);

/* Appends to a section of strings, and returns the offset. */
uint64_t add_string(struct debug_sections *x, enum debug_section section, const char *text);

/* A cursor over the whole section, at `offset`. */
static inline struct cursor section_at(const struct debug_sections *x, enum debug_section section,
                                       uint64_t offset)
{
    struct cursor c = x->in[section];
    cursor_seek(&c, offset);
    return c;
}

static inline uint64_t cursor_sized(struct cursor *c, unsigned size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(c, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline void store_sized(void *to, uint64_t value, unsigned size)
{
    memcpy(to, &value, size);
}

static inline void buffer_sized(struct buffer *b, uint64_t value, unsigned size)
{
    store_sized(buffer_extend(b, size), value, size);
}

/* Reads an initial length (7.4), and ends `c` where that says. Returns the size of offsets. */
uint8_t enter_contribution(struct cursor *c);

/* Writes an initial length to be filled in by end_contribution, which takes the result. */
size_t begin_contribution(struct buffer *out, uint8_t offset_size);
void end_contribution(struct buffer *out, size_t start, uint8_t offset_size);

/* The main step of extend_sections. */
bool extend_units(struct debug_sections *x);
