/* Instruments or optimizes one binary, from file to file. */
#pragma once
#include "base/listener.h"
#include "rewrite/instrument.h"
#include "rewrite/optimize.h"

/* Adds text in which % means nothing. */
void add_to_pattern(struct buffer *pattern, const char *text);

/* With a NULL pattern, the profile goes to OUTPUT.profile/%m.hraw. */
bool instrument_file(const char *input, const char *output, const char *pattern,
                     const struct rewrite_settings *settings, struct instrument_report *report,
                     const struct listener *listener, struct error *err);

/* Each profile is a file or a folder. Free the report, even if this fails. */
bool optimize_file(const char *input, const const_string_vector *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   const struct listener *listener, struct error *err);

/* Fails if hone would refuse to rewrite the file. */
bool check_not_refused(const char *input, const struct rewrite_settings *settings,
                       struct error *err);
