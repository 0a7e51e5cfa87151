/* Runs the user's command once, times it, and ends whatever it leaves running. The caller must have
 * called adopt_orphans. */
#pragma once
#include "base/listener.h"
#include "process/pc_sampler.h"
#include "process/replay.h"

/* The command finds `file` at `path`, through a private mount namespace. */
struct binary_override {
    const char *file, *path;
};

/* Each may be NULL. No signal can end hone between `before` and `after`, and `after` is called even
 * if `before` fails. */
struct trial_hooks {
    bool (*before)(void *context, struct error *err);
    bool (*after)(void *context, struct error *err);
    /* Called about every 10 ms with the time since the start, until it returns false. */
    bool (*poll)(void *context, double seconds);
    void *context;
};

struct trial_settings {
    char *const *command; /* ends with NULL */
    struct replay *input;
    const char *output_path;
    const char *errors_path; /* NULL lets standard error through */
    double timeout;          /* in seconds; 0 for none */
    VECTOR(struct binary_override) overrides;
    const_string_vector watched; /* for `opened_watched` */
    struct pc_sampler *sampler;  /* may be NULL */
    struct trial_hooks hooks;
    const char *label; /* for the progress line */
    const struct listener *listener;
};

struct trial {
    int status; /* as from wait() */
    bool timed_out;
    bool opened_watched; /* true, too, where the system cannot tell */
    size_t leftovers;    /* processes that were still running when the command ended */
    double cpu_seconds, wall_seconds;
    uint64_t peak_bytes; /* the resident size of its largest process */
};

/* Fails only if the command cannot be run. A signal that ends hone first ends the command and all
 * that it started. */
bool trial_run(const struct trial_settings *settings, struct trial *trial, struct error *err);

/* Whether this system allows overrides. Sets errno if not. */
bool can_override_binaries(void);
