/* The functions of a jitdump, a perf map or kallsyms, which no ELF file describes. A zeroed list is
 * empty. Its names point into the bytes that it was read from. */
#pragma once
#include "base/cursor.h"
#include "base/file.h"
#include "profile/perf/timeline.h"

struct listed_function {
    const char *name; /* not zero-terminated */
    uint32_t name_length;
    uint64_t size;
    const uint8_t *lines;    /* its line-table record in a jitdump, or NULL */
    uint64_t address;        /* where a JIT first loaded it */
    const uint8_t *eh_frame; /* from a jitdump, or NULL; it lies after the code, aligned to 8 */
    uint32_t eh_frame_size;
};

struct code_list {
    VECTOR(struct listed_function) functions;
    struct timeline places; /* `item` is a function; a reader fills it but does not finish it */
    bool cycle_stamps;      /* the times are not CLOCK_MONOTONIC's */
    bool from_v8;
    size_t damage_offset; /* where reading had to stop; 0 if it reached the end */
};

/* `name` is borrowed. */
void code_list_add(struct code_list *list, uint64_t address, uint64_t size, struct cursor name);

bool jitdump_read(struct code_list *list, const struct file *file, struct error *err);

struct jit_line {
    uint64_t offset; /* the line covers the code from here to the next entry's offset */
    uint32_t line, file_length;
    const char *file; /* not zero-terminated */
};
typedef VECTOR(struct jit_line) jit_line_vector;

/* Replaces `lines` with the function's, sorted. An inconsistent table gives none. */
void jitdump_lines(const struct code_list *list, const struct listed_function *function,
                   jit_line_vector *lines);

/* Both skip lines that they cannot parse. */
void perf_map_read(struct code_list *list, const struct file *file);
/* Shifts the symbols so that `anchor` has the recorded address. Keeps only the functions that cover
 * the sorted addresses in `wanted`. */
void kernel_symbols_read(struct code_list *list, const struct file *file, const char *anchor,
                         uint64_t anchor_address, const u64_vector *wanted);

void code_list_free(struct code_list *list);
