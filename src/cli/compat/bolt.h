/* The parts of `hone bolt`. */
#pragma once
#include "cli/rewrite_options.h"

/* A hidden table of BOLT's flags that change nothing in hone. */
const struct option *bolt_idle_options(void);
/* Prints one note that lists the idle flags that were given. */
void bolt_note_idle_options(void);

/* BOLT picks functions by regular expressions over its own names for them. */
struct bolt_selection {
    argument_vector patterns, plain_names; /* comma-separated */
    argument_vector pattern_files, plain_name_files;
    string_vector addresses; /* of the functions picked, as hone's --skip and --only take them */
};

/* Sets `addresses`. Says through `is_given` whether the user named anything. */
bool bolt_select(struct bolt_selection *selection, const char *binary, bool *is_given,
                 struct error *err);
