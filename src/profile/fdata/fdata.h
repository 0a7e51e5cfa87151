/* BOLT's fdata: text, with one count on each line. A place is a symbol and an offset from it, so a
 * file says nothing of which build it came from.
 *
 *     1 main 42 1 g 0 0 12     a branch: source, target, mispredictions, count
 *     1 f 2b 10                a sample, in a file whose heading says no_lbr
 *     4 f 2b 4 table 8 10      a memory access: instruction, datum, count */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/table.h"

/* The digit before a name. */
enum fdata_symbol_kind {
    FDATA_OUTSIDE = 0,
    FDATA_SYMBOL = 1,
    FDATA_FIRST_OF_MEMORY = 3,
    FDATA_LAST_KIND = 5,
};

#define FDATA_OUTSIDE_NAME "[unknown]"
/* With its address in hex, the name of a function that only an unwind record bounds. */
#define FDATA_UNNAMED_PREFIX "__BOLT_FDE_FUNCat"

struct fdata_symbol {
    const char *spelling; /* as in the file, with a backslash before a space or a backslash */
    uint32_t length;
    uint8_t kind;
};

/* A sample has the same place at both ends. */
struct fdata_key {
    uint64_t from_offset, to_offset;
    uint32_t from, to; /* symbols */
};

struct fdata_counts {
    uint64_t count, mispredicted;
};

struct fdata_entry {
    struct fdata_key key;
    struct fdata_counts total;
    struct fdata_counts pending; /* of the file that is being read */
    uint32_t follower;           /* the entry that files tend to list next, or NO_INDEX */
    bool is_pending;
    bool is_listed; /* false if only a refused file had it */
};

struct fdata_heading {
    bool has_samples;
    bool is_bolted;    /* it was taken on a binary that BOLT had rewritten */
    const char *event; /* of the samples; "" if it is not known */
    const char *path;  /* of a file with this heading; NULL while there has been none */
};

/* The sum of any number of files. A zeroed one is empty. */
struct fdata {
    struct fdata_heading heading;
    struct fdata_heading unlike; /* of a file that must not be summed with the others */
    VECTOR(struct fdata_symbol) symbols;
    VECTOR(struct fdata_entry) entries;

    struct table symbol_index, entry_index;
    struct arena strings;
};

bool looks_like_fdata(const uint8_t *data, size_t size);

/* Adds `weight` times the file, or nothing if it fails. `*unended_line` is the number of a last
 * line that is whole but has no newline, or 0. */
bool fdata_read(struct fdata *sum, const struct file *file, uint64_t weight, size_t *unended_line,
                struct error *err);

/* Fails if files with unlike headings were added. */
bool fdata_check_headings(const struct fdata *sum, struct error *err);

/* Adds one sum to another. */
void fdata_add(struct fdata *sum, const struct fdata *part);

/* The steps of adding. */
void fdata_add_heading(struct fdata *sum, struct fdata_heading heading);
uint32_t fdata_intern_symbol(struct fdata *sum, struct fdata_symbol symbol);
/* `local_rank` is as a profiled function has it. */
uint32_t fdata_intern_name(struct fdata *sum, const char *name, uint32_t local_rank);
uint32_t fdata_intern_outside(struct fdata *sum);
uint32_t fdata_intern_entry(struct fdata *sum, struct fdata_key key);
void fdata_add_counts(struct fdata *sum, uint32_t index, struct fdata_counts counts,
                      uint64_t weight);

/* Replaces the content of `name` by the symbol's name and a terminating zero. */
const char *fdata_symbol_name(const struct fdata_symbol *symbol, struct buffer *name);

static inline bool fdata_same_key(const struct fdata_key *a, const struct fdata_key *b)
{
    return a->from == b->from && a->to == b->to && a->from_offset == b->from_offset &&
           a->to_offset == b->to_offset;
}

static inline bool fdata_is_memory(const struct fdata *sum, const struct fdata_key *key)
{
    return sum->symbols.items[key->from].kind >= FDATA_FIRST_OF_MEMORY;
}

/* Writes the lines in an order that depends only on their content. Whenever `out` has grown large,
 * `drain`, if it is not NULL, is called to empty it. */
void fdata_write(const struct fdata *sum, struct buffer *out,
                 void (*drain)(void *context, struct buffer *out), void *context);

void fdata_free(struct fdata *sum);
