/* Fills in the placeholder, {}, by which a command names the binary under test.
 *
 * The placeholder becomes a path in a mirror of the binary's folders, made of links, so that the
 * binary still finds what lies beside it. Every version of the binary runs from that same path. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct mirror {
    string_vector command;        /* with the placeholders filled in; ends with NULL */
    char *place;                  /* the path that each version of the binary takes */
    bool filled_part_of_argument; /* which may not be what the user meant */
};

/* An empty `placeholder` matches nothing. */
bool has_placeholder(char *const *command, const char *placeholder);

/* Builds the mirror under `scratch`. Free it whether or not this succeeds. */
bool mirror_build(struct mirror *mirror, const char *binary, char *const *command,
                  const char *placeholder, const char *scratch, struct error *err);

/* Puts `file`, which is under `scratch`, in the binary's place. */
bool mirror_place(const struct mirror *mirror, const char *file, struct error *err);

void mirror_free(struct mirror *mirror);
