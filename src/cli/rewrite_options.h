/* The options that the commands which rewrite a binary share. */
#pragma once
#include "cli/options.h"
#include "tune/rewrite_file.h"

/* Tables for `.more`. Each fills the settings that parsed_rewrite_settings returns. */
extern const struct option selection_options[]; /* --skip, --only, --max-functions */
extern const struct option counting_options[];  /* --atomic */
extern const struct option layout_options[];    /* those of optimize */
extern const struct option stage_options[];     /* --disable-pass, --dump-after, --time-stages */
struct rewrite_settings parsed_rewrite_settings(void);
