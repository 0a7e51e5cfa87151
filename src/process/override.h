/* Lets a command find an override where it expects a binary, with no change to the user's files.
 *
 * A command that does not name the binary runs in a mount namespace of its own, with the override
 * bound over the binary's path. One that names it with a placeholder needs no privilege: it gets a
 * path in a mirror of the binary's surroundings, made of links, so that what the binary looks for
 * beside itself is still there. Either way every override has the same path. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct binary_override {
    string_vector command; /* with the placeholders filled in; ends with NULL */
    char *place;           /* the path that the override takes */
    bool is_mirrored;
    bool filled_part_of_argument; /* which may not be what the user meant */
};

/* An empty `placeholder` matches nothing. The mirror goes under `scratch`. */
bool override_prepare(struct binary_override *override, const char *binary, char **command,
                      const char *placeholder, const char *scratch, struct error *err);

/* In the child that is about to run the command. `file` is under `scratch`. Sets errno on failure.
 */
bool override_place(const struct binary_override *override, const char *file);

/* Explains a failure of override_place from errno. */
void override_explain(const struct binary_override *override, struct error *err);

void override_free(struct binary_override *override);
