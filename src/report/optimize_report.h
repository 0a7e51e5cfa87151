/* The result of optimizing, as text and as JSON. */
#pragma once
#include "report/json.h"
#include "rewrite/optimize.h"

/* How much of the code hone can see. The text is empty if that is nearly all. */
void code_coverage_json(const struct code_coverage *coverage, struct json *json);
void code_coverage_text(const struct code_coverage *coverage, struct buffer *out);

/* Each adds members or lines to what is there. The totals are the report without its lists. */
void optimize_totals_json(const struct optimize_report *report, struct json *json);
void optimize_report_json(const struct optimize_report *report, struct json *json);
void optimize_report_text(const struct optimize_report *report, struct buffer *out);
/* The text without its table. */
void optimize_report_summary(const struct optimize_report *report, struct buffer *out);

/* The table of `hone bolt --dyno-stats`. */
void bolt_write_dyno_stats(const struct optimize_report *report, struct buffer *out);
