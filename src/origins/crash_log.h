/* Rewrites the addresses in a crash log of a rewritten file to the original's, and adds names and
 * lines. Each line of input gives one line of output. */
#pragma once
#include "dwarf/symbolizer.h"
#include "origins/origins.h"

struct log_settings {
    const char *name; /* of the file where the log was made; NULL to go by its name here */
    bool has_base;
    uint64_t base; /* where it was loaded, for lines that do not say */
    /* Both may be NULL. The second, which describes at least the original, is preferred. */
    struct symbolizer *own_symbols, *original_symbols;
};

struct crash_log {
    const struct origins *origins;
    struct log_settings settings;
    uint64_t mapped_lines;

    struct buffer partial;                /* a line without its end */
    string_vector held;                   /* lines that can be mapped only with those that follow */
    uint64_t mapping_start, mapping_size; /* from the kernel's last line about the file */
};

/* A log starts zeroed but for `origins` and `settings`. Both append the lines that are ready. */
void crash_log_add(struct crash_log *log, const char *bytes, size_t size, struct buffer *out);
/* Frees the log's memory too. */
void crash_log_finish(struct crash_log *log, struct buffer *out);
