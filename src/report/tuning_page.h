/* --report: the page of a binary that was optimized. */
#pragma once
#include "tune/tuning.h"

struct tuning_page {
    const char *binary, *output;
    const struct optimize_report *report;
    const char *check;           /* what it found; NULL if there was none */
    const struct timings *times; /* with `pairs` values each */
    size_t pairs;
};

/* Before the work: fails if the page could not be written, or would replace one of the binaries.
 * Both succeed at once if `path` is NULL. */
bool check_tuning_page(const char *path, const char *binary, const char *output, struct error *err);
bool write_tuning_page(const char *path, const struct tuning_page *content, struct error *err);
