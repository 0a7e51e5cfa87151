/* The result of optimizing, as text and as JSON. */
#pragma once
#include "report/json.h"
#include "rewrite/optimize.h"

/* Each adds members or lines to what is there. The totals are the report without its lists. */
void optimize_totals_json(const struct optimize_report *report, struct json *json);
void optimize_report_json(const struct optimize_report *report, struct json *json);
void optimize_report_text(const struct optimize_report *report, struct buffer *out);
/* The text without its table. */
void optimize_report_summary(const struct optimize_report *report, struct buffer *out);

/* The table of `hone bolt --dyno-stats`. */
void bolt_write_dyno_stats(const struct optimize_report *report, struct buffer *out);
