/* Lets a command find a stand-in where it expects a binary, with no change to the user's files.
 *
 * A command that does not name the binary runs in a mount namespace of its own, with the stand-in
 * bound over the binary's path. One that names it with a placeholder needs no privilege: it gets a
 * path in a mirror of the binary's surroundings, made of links, so that what the binary looks for
 * beside itself is still there. Either way every stand-in has the same path. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct stand_in {
    string_vector command; /* with the placeholders filled in; ends with NULL */
    char *place;           /* the path that the stand-in takes */
    bool is_mirrored;
    bool filled_part_of_argument; /* which may not be what the user meant */
};

/* An empty `placeholder` matches nothing. The mirror goes under `scratch`. */
bool stand_in_prepare(struct stand_in *stand_in, const char *binary, char **command,
                      const char *placeholder, const char *scratch, struct error *err);

/* In the child that is about to run the command. `file` is under `scratch`. Sets errno on failure.
 */
bool stand_in_place(const struct stand_in *stand_in, const char *file);

/* Explains a failure of stand_in_place from errno. */
void stand_in_explain(const struct stand_in *stand_in, struct error *err);

void stand_in_free(struct stand_in *stand_in);
