/* Writes entries, and makes the abbreviations that they need. */
#pragma once
#include "dwarf/extend/unit.h"

struct entry_writer {
    /* The new abbreviations, one after the other. */
    struct buffer abbreviations;
    struct table index;
    u64_vector starts;
    uint64_t first_code;

    /* The entry so far. Its layout becomes its abbreviation. */
    struct buffer layout, values;
};

/* One `writer`, zeroed at first, serves for each table of abbreviations in turn. */
void entry_writer_reset(struct entry_writer *writer, uint64_t first_code);
void entry_writer_free(struct entry_writer *writer);

void entry_begin(struct entry_writer *writer, uint32_t tag, bool has_children);
/* Adds `size` bytes of `value`. The caller may add more to `values`. */
void entry_add(struct entry_writer *writer, uint32_t name, uint32_t form, uint64_t value,
               unsigned size);
void entry_add_number(struct entry_writer *writer, uint32_t name, uint64_t value);
void entry_add_string(struct entry_writer *writer, uint32_t name, const char *text);
void entry_add_expression(struct entry_writer *writer, const struct unit *to, uint32_t name,
                          const struct buffer *expression);
void entry_add_as_it_is(struct entry_writer *writer, const struct unit *from,
                        const struct attribute *attribute);
/* Returns the position of the values in `out`. */
size_t entry_end(struct entry_writer *writer, struct buffer *out);
