/* The options that the commands which rewrite a binary share. */
#pragma once
#include "cli/options.h"
#include "sets/bundle.h"
#include "tune/rewrite_file.h"

/* Tables for `.more`. Each fills the settings that parsed_rewrite_settings returns. */
extern const struct option selection_options[]; /* --skip, --only, --max-functions */
extern const struct option counting_options[];  /* --atomic */
extern const struct option layout_options[];    /* those of optimize */
extern const struct option stage_options[];     /* --disable-pass, --dump-after, --time-stages */
struct rewrite_settings parsed_rewrite_settings(void);
/* The same, with the choices that depend on the processor made for the one that hone runs on. */
struct rewrite_settings parsed_settings_for_this_machine(void);

/* A bundle stores the selection and layout options that were given, so that a refresh keeps them.
 * Parsing them replaces what the command line gave. */
void list_stored_options(string_vector *words);
bool parse_stored_options(const struct bundle *bundle, struct rewrite_settings *settings,
                          struct error *err);
