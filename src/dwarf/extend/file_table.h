/* The table of source files in a line program's header (6.2.4). Code that is inlined from another
 * unit adds its files. */
#pragma once
#include "dwarf/extend/line_program.h"
#include "dwarf/extend/unit.h"

enum { ENTRY_FORMAT_LIMIT = 16 };

struct source_file {
    const char *folder, *name; /* the folder is "" if it is the unit's */
    const uint8_t *checksum;   /* MD5; NULL without one */
};

struct entry_format {
    uint8_t count;
    struct {
        uint32_t content, form;
    } fields[ENTRY_FORMAT_LIMIT];
};

struct file_table {
    uint64_t program;        /* its offset */
    const char *unit_folder; /* "" if it is unknown */
    VECTOR(struct source_file) files;

    struct entry_format format;
    size_t count_field, entries_start, entries_end; /* in the input */

    struct buffer added;
    uint32_t added_count;
    bool is_closed;      /* nothing may be added */
    string_vector paths; /* of all files, from the first import on */
    struct table by_path, imported;
};

/* A line program of the input. */
struct line_table {
    struct debug_sections *x;
    struct line_header header;
    struct file_table files;
};

/* Reads the unit's program, and replaces `rows`. False if it has none, or on a fault. */
bool line_table_read(struct line_table *table, const struct unit *unit, line_row_vector *rows);
void line_table_free(struct line_table *table);

/* The number in `to` of a file of `from`, or NO_INDEX. */
uint32_t import_file(struct line_table *to, const struct line_table *from, uint64_t file);

bool is_same_file_entry(const struct line_table *a, uint64_t in_a, const struct line_table *b,
                        uint64_t in_b);

/* Appends a whole program, with the added files. */
void line_table_write(const struct line_table *table, const line_row_vector *rows,
                      struct buffer *out);
