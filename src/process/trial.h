/* Runs the user's command, time after time, with an override for the binary under test. */
#pragma once
#include "base/listener.h"
#include "process/override.h"
#include "process/replay.h"

struct trials {
    struct binary_override override;
    struct replay input;
    const struct listener *listener;
    char *errors_path; /* the last run's standard error; NULL lets it through */
    unsigned count;    /* of runs so far */

    /* Children that hone was started with, as `exec` and `>(...)` leave. They are not ours to end.
     */
    u32_vector inherited_children;
};

struct trial {
    int status;       /* as from wait() */
    bool used_binary; /* true, too, where the system cannot tell */
    double cpu_seconds, wall_seconds;
};

/* Call trials_close whether or not it succeeds. */
bool trials_open(struct trials *trials, const char *binary, char **command, const char *placeholder,
                 const char *scratch, struct error *err);
void trials_close(struct trials *trials);

/* Fails only if the command cannot be run. A signal that ends hone ends the command first, and all
 * that it started. `label` is for the progress line. */
bool trial_run(struct trials *trials, const char *override, const char *output_path,
               const char *label, struct trial *trial, struct error *err);
