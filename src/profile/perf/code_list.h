/* Code that no binary describes: what a jitdump, a perf map or the kernel's symbol list names. A
 * zeroed list is empty. It borrows from the bytes that it was read from. */
#pragma once
#include "base/cursor.h"
#include "base/file.h"
#include "profile/perf/timeline.h"

struct listed_function {
    const char *name; /* not zero-terminated */
    uint32_t name_length;
    uint64_t size;
    const uint8_t *lines; /* a jitdump's record of them, or NULL */
};

struct code_list {
    VECTOR(struct listed_function) functions;
    struct timeline places; /* `item` is a function; a reader fills it but does not finish it */
    bool cycle_stamps;      /* the times are not CLOCK_MONOTONIC's */
    bool from_v8;
    size_t damage_offset; /* where reading had to stop; 0 if it reached the end */
};

bool jitdump_read(struct code_list *list, const struct file *file, struct error *err);

struct jit_line {
    uint64_t offset; /* it holds from here to the next one's */
    uint32_t line, file_length;
    const char *file; /* not zero-terminated */
};
typedef VECTOR(struct jit_line) jit_line_vector;

/* Replaces `lines` with the function's, sorted. There are none if they make no sense. */
void jitdump_lines(const struct code_list *list, const struct listed_function *function,
                   jit_line_vector *lines);

/* Both pass over lines that they do not understand. */
void perf_map_read(struct code_list *list, const struct file *file);
/* The kernel was loaded so that the symbol `anchor` had the given address. The list is right only
 * for the addresses in `wanted`, which are sorted. */
void kernel_symbols_read(struct code_list *list, const struct file *file, const char *anchor,
                         uint64_t anchor_address, const u64_vector *wanted);

void code_list_free(struct code_list *list);
