/* The state and the steps of one tuning. Only src/tune includes it. */
#pragma once
#include "process/perf_record.h"
#include "process/placeholder.h"
#include "process/trial.h"
#include "profile/edges/raw.h"
#include "sets/registry.h"
#include "tune/hazards.h"
#include "tune/tuning.h"

enum { UNMEASURED_RUNS = 3 }; /* the original, training and the check */

enum version { ORIGINAL, INSTRUMENTED, TUNED, VERSION_COUNT };
extern const char *const VERSION_NAMES[VERSION_COUNT];

/* A file that is being tuned. All paths but `path` and those of `file` are in the scratch folder.
 */
struct target {
    const char *path; /* as the user named it, or as it was found */
    struct tuned_file file;
    double time_percent; /* NAN if unknown */
    const char *versions[VERSION_COUNT];
    const char *raw_profiles, *profile, *signed_profile;
    struct edge_sum warm_up; /* the counts at the end of the warm-up */
    struct optimize_report report;
    bool stays_original; /* for now, while a fault is being looked for */

    /* With --allocator. versions[TUNED] is one of the first two. */
    const char *without_allocator, *with_allocator;
    const char *allocator_link; /* where `with_allocator` looks; NULL for a library */
    struct hazards hazards;
    enum allocator allocator;
    char *allocator_path; /* where the output looks */
};

/* How the command gets to run the version under test. */
enum override_method {
    PLACE_BY_MOUNT,     /* in a private mount namespace */
    PLACE_IN_MIRROR,    /* through the placeholder */
    PLACE_BY_REPLACING, /* --in-place */
};

struct tuning {
    const struct tuning_request *request;
    const struct listener *listener;
    struct rewrite_settings settings;
    struct tuning_result *result;
    VECTOR(struct target) targets;
    size_t targets_made; /* including those that were left out since */

    char *scratch;
    const char *folder; /* within `scratch` */
    struct arena paths;
    const char *outputs[VERSION_COUNT], *first_output, *errors_path;

    enum override_method placement;
    struct mirror mirror;
    struct registry registry;
    struct replay input;
    VECTOR(struct fingerprint) written_files; /* --compare's, as the original wrote them */
    const struct sampler *perf;               /* with --sample */
    double original_seconds;                  /* of CPU time */
    unsigned finding_runs;
    uint64_t allocator_runs; /* as far as they are planned */
    bool has_run_well, has_told_of_leftovers, is_warm, is_isolating;
};

/* scratch.c */

bool make_scratch(struct tuning *t, struct error *err);
/* The path lasts as long as `t`. */
PRINTF_LIKE(2) char *scratch_path(struct tuning *t, const char *format, ...);
bool is_in_scratch(const struct tuning *t, const char *path);
/* Fails if the scratch folder cannot take `size` more bytes. */
bool check_room(struct tuning *t, uint64_t size, struct error *err);

#define FULL_SCRATCH_REMEDY "free some space, or set TMPDIR to a larger folder"

/* targets.c */

/* Fills `targets` with the named binaries, or else with the files that the command runs most. */
bool choose_targets(struct tuning *t, struct error *err);
/* For named binaries: records their shares of the time, and says if most of it is elsewhere. */
void weigh_named_targets(struct tuning *t, struct pc_sampler *sampler);
/* Removes a target, so that later ones move down. Fails with `why` if it is the only binary named,
 * and otherwise if no target is left. */
bool leave_out(struct tuning *t, size_t index, const struct error *why, struct error *err);
/* Calls `step` for each target, and leaves out those that it fails for. An error that is not the
 * file's, such as a full disk, ends the tuning. */
bool for_each_target(struct tuning *t,
                     bool (*step)(struct tuning *t, struct target *target, struct error *err),
                     struct error *err);
void target_free(struct target *target);
/* The file that a message about the whole tuning names. */
const char *subject_of(const struct tuning *t);

/* runs.c */

enum outcome {
    RUN_PASSED,
    RUN_FAULTY, /* the version under test is to blame; `err` says how */
    RUN_FAILED, /* anything else; `err` says what */
};

struct run {
    enum version version;
    const char *step;
    char *const *command;       /* NULL for the user's own */
    struct pc_sampler *sampler; /* may be NULL */
    bool (*poll)(void *tuning, double seconds);

    struct trial trial;
    double metric;
};

bool prepare_placement(struct tuning *t, struct error *err);
char *const *command_of(const struct tuning *t);
/* The run passes if the command succeeds and uses the targets. */
enum outcome run_version(struct tuning *t, struct run *run, struct error *err);
/* Passes on the injected runtime's warnings from the last run. */
void relay_runtime_warnings(const struct tuning *t);

#define FAULT_REMEDY                                                                              \
    "unless the program inspects its own file or code, this is a fault in hone: --max-functions " \
    "finds the function, and --skip leaves it out"

/* training.c */

bool instrument_targets(struct tuning *t, struct error *err);
/* Leaves each target's counts in its `profile`. */
bool train(struct tuning *t, struct error *err);

/* checking.c */

bool run_baseline(struct tuning *t, struct error *err);
bool check_and_measure(struct tuning *t, struct error *err);
/* Runs the tuned files, and compares what they print and write with the original's. */
enum outcome run_and_check(struct tuning *t, struct run *run, struct error *err);

typedef enum outcome tuning_test(struct tuning *t, struct error *err);
/* Runs `test` until it passes. After a fault, it leaves out each target that makes `quick_test`
 * fail. */
bool pass_without_faulty_targets(struct tuning *t, tuning_test *test, tuning_test *quick_test,
                                 struct error *err);

/* allocator_choice.c */

/* Fails, before any training, if --allocator could not work. */
bool check_allocator_folders(struct tuning *t, struct error *err);
/* Leaves the best allocator in place for the runs that follow. */
bool choose_allocator(struct tuning *t, struct error *err);
/* After the last run: makes each program look for its allocator outside the scratch folder. */
bool fix_allocator_paths(struct tuning *t, struct error *err);

/* allocator_hint.c */

/* The sampler must be finished. */
void hint_at_allocator(const struct tuning *t, const struct pc_sampler *sampler);
