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

/* Sets `addresses`, and warns of the names that match nothing. Says through `is_given` whether the
 * user named anything. */
bool bolt_select(struct bolt_selection *selection, const char *flag, const char *binary,
                 bool *is_given, struct error *err);

/* The flags that say how to read a profile and what to write of it. There is one set of them. */
extern const struct option bolt_profile_options[];

/* Returns what is wrong with them, or NULL. */
const char *bolt_find_profile_mistake(void);
const struct profile_request *bolt_profiles(void);

/* Writes the profile to the file of -w, if there is one, and to `output`, unless that is NULL. */
bool bolt_write_profile(const char *binary, const char *output, struct buffer *result,
                        struct error *err);
