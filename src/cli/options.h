/* Parses a command line from a table of options, and prints --help from the same table. */
#pragma once
#include "base/vector.h"
#include "cli/command.h"

#include <stdbool.h>

typedef const_string_vector argument_vector;

/* Exactly one destination is set. A table ends with {0}. */
struct option {
    const char *name; /* without dashes */
    char letter;
    const char *value; /* what --help calls the value; NULL for a flag */
    const char *help;  /* NULL hides the option */

    bool *flag; /* --name, --name=false, --name=0 */
    const char **text;
    argument_vector *list; /* may repeat */
    uint64_t *number;
    uint64_t limit;  /* the largest number; 0 for any */
    double *decimal; /* not negative */
    int *choice;     /* an index in `choices`, which end with NULL */
    const char *const *choices;
    /* The value of a `text` or a `choice` that is given without one. The next word is then taken
     * for its value only if it is one of the choices, or for a `text` a truth value. */
    const char *implied;
    const struct option *more; /* another table, as if it stood here */
};

/* -j, which sets the number of workers. */
extern const struct option jobs_options[];

struct arguments {
    argument_vector positional;
    char **after_dashes; /* what follows "--", ending in NULL; NULL without one */
};

enum syntax {
    SYNTAX_PLAIN,        /* --name=value, --name value, -n value, -nvalue; "--" ends the options */
    SYNTAX_WITH_COMMAND, /* the same, but what follows "--" is not positional */
    SYNTAX_LLVM,         /* names take one dash too, and empty arguments are dropped */
};

/* Exits after --help or --version, and with STATUS_USAGE after a mistake. The vectors that it fills
 * last as long as the process: do not free them. */
struct arguments parse_arguments(const struct command *command, const struct option *options,
                                 enum syntax syntax, int argc, char **argv);

/* Finds the candidate that a mistyped word was meant to be. `best` stays NULL if none is close. */
struct nearest {
    const char *wanted, *best;
    size_t distance;
};
void nearest_consider(struct nearest *nearest, const char *candidate);
