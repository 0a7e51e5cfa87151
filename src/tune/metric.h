/* A figure that the command prints, such as requests per second, to compare instead of its time. */
#pragma once
#include "base/buffer.h"
#include "base/file.h"

#include <regex.h>

enum better_direction { BETTER_BY_NAME, BETTER_HIGHER, BETTER_LOWER };

struct output_metric {
    const char *pattern;
    regex_t expression;
    bool higher_is_better;
};

/* `pattern` is a POSIX extended regular expression for the figure's line. By name, lower is better
 * if the pattern speaks of a time, and higher otherwise. Free the metric only after success. */
bool metric_compile(struct output_metric *metric, const char *pattern,
                    enum better_direction direction, struct error *err);
void metric_free(struct output_metric *metric);

/* Returns the figure of the last line that matches and has one, or NAN. The figure is the first
 * number in the pattern's first group; without a group, it is the first number from the start of
 * the match, or else the last one before it. Adds all other lines to `rest`. */
double metric_read(const struct output_metric *metric, const struct file *output,
                   struct buffer *rest);
