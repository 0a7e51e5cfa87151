/* What the commands that rewrite a binary share: their options, the two steps, and their reports.
 */
#pragma once
#include "cli/options.h"
#include "report/json.h"
#include "rewrite/instrument.h"
#include "rewrite/optimize.h"

/* Tables for `.more`. Each fills the settings that parsed_rewrite_settings returns. */
extern const struct option selection_options[]; /* --skip, --only, --max-functions */
extern const struct option counting_options[];  /* --atomic */
extern const struct option layout_options[];    /* those of optimize */
struct rewrite_settings parsed_rewrite_settings(void);

/* Adds text in which % means nothing. */
void add_to_pattern(struct buffer *pattern, const char *text);

/* With a NULL pattern, the profile goes to OUTPUT.profile/%m.hraw. */
bool instrument_file(const char *input, const char *output, const char *pattern,
                     const struct rewrite_settings *settings, struct instrument_report *report,
                     struct error *err);

/* Each profile is a file or a folder. Free the report, even if this fails. */
bool optimize_file(const char *input, const argument_vector *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   struct error *err);

/* Each adds members or lines to what is there. The totals are the report without its lists. */
void optimize_totals_json(const struct optimize_report *report, struct json *json);
void optimize_report_json(const struct optimize_report *report, struct json *json);
void optimize_report_text(const struct optimize_report *report, struct buffer *out);
/* The text without its table. */
void optimize_report_summary(const struct optimize_report *report, struct buffer *out);
