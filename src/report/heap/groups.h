/* `--by process` and `--by thread`: a table, or the JSON member "groups". */
#pragma once
#include "report/heap/report.h"

void report_heap_groups(const struct heap_profile *profile, const struct heap_report *report);

/* Ids differ from run to run, so groups with the same names are summed and compared. */
void report_heap_group_difference(const struct heap_profile *a, const struct heap_profile *b,
                                  const struct heap_report *report);
