/* Compares what two runs of a command printed. */
#pragma once
#include "base/error.h"
#include "base/file.h"

/* The first line that differs, from 1; 0 if there is none. */
size_t first_differing_line(const struct file *a, const struct file *b);

/* For an output that varies from run to run: the lines that do not vary. */
struct steady_lines {
    size_t count;        /* lines that two runs of the original print in the same place */
    size_t missed;       /* those of them that another run does not print there */
    size_t first_missed; /* from 1 */
};

struct steady_lines compare_steady_lines(const struct file *original, const struct file *again,
                                         const struct file *other);
