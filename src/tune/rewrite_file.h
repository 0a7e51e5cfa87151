/* Instruments or optimizes one binary, from file to file. */
#pragma once
#include "base/listener.h"
#include "merge/training_data.h"
#include "rewrite/instrument.h"
#include "rewrite/optimize.h"

/* Adds text in which % means nothing. */
void add_to_pattern(struct buffer *pattern, const char *text);

/* With a NULL pattern, the profile goes to OUTPUT.profile/%m.hraw. */
bool instrument_file(const char *input, const char *output, const char *pattern,
                     const struct rewrite_settings *settings, struct instrument_report *report,
                     const struct listener *listener, struct error *err);

struct profile_request {
    const_string_vector paths; /* files or folders */
    struct training_settings training;
    const char *saved_path; /* gets their sum, with signatures; may be NULL */
};

/* Free the report, even if this fails. */
bool optimize_file(const char *input, const struct profile_request *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   const struct listener *listener, struct error *err);

/* For use before long work: fails if the profile could not be written, or has the name of one of
 * the other files. `path` and `page` may be NULL. */
bool check_saved_profile(const char *path, const char *binary, const char *output, const char *page,
                         struct error *err);

/* Fails if hone would refuse to rewrite the file. */
bool check_not_refused(const char *input, const struct rewrite_settings *settings,
                       struct error *err);
