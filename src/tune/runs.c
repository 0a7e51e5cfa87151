/* Runs the command with one version of the targets in place, and explains a failure.
 *
 * The original runs from a copy too, so that the runs differ in nothing but the code. */
#include "tune/steps.h"

#include "base/inputs.h"
#include "base/lines.h"
#include "base/output.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>

enum { ERROR_LINES_SHOWN = 10, ERROR_LINE_LIMIT = 1000, SMALLEST_ROOM = 4096 };

const char *const VERSION_NAMES[] = {"original", "instrumented", "tuned"};

static bool explain_no_namespace(const struct tuning *t, struct error *err)
{
    return FAIL(err, subject_of(t),
                t->request->binaries.count == 1
                    ? "write {} in the command for the binary under test: `-- {} ARGUMENTS`, or "
                      "for a library `-- env LD_PRELOAD={} PROGRAM`; or add --in-place, which "
                      "replaces the real file during each run"
                    : "add --in-place, which replaces the real files during each run and then "
                      "restores them",
                "this system forbids the private mount namespace that puts the binaries under test "
                "at their paths (%s)",
                strerror(errno));
}

bool prepare_placement(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    if (request->binaries.count == 1 && has_placeholder(request->command, request->placeholder)) {
        t->placement = PLACE_IN_MIRROR;
        return mirror_build(&t->mirror, request->binaries.items[0], request->command,
                            request->placeholder, t->folder, err);
    }
    if (request->in_place) {
        t->placement = PLACE_BY_REPLACING;
        return registry_open(&t->registry, t->listener, err);
    }
    t->placement = PLACE_BY_MOUNT;
    return can_override_binaries() || explain_no_namespace(t, err);
}

char *const *command_of(const struct tuning *t)
{
    return t->placement == PLACE_IN_MIRROR ? t->mirror.command.items : t->request->command;
}

/* The hooks' context. */
struct placing {
    struct tuning *t;
    const struct run *run;
};

static enum version version_of(const struct target *target, const struct run *run)
{
    return target->stays_original ? ORIGINAL : run->version;
}

static bool replace_target(struct tuning *t, const struct target *target, const char *source,
                           struct error *err)
{
    struct tuned_file file = target->file;
    struct registry_entry *outdated = registry_find(&t->registry, tuned_file_path(&file));
    size_t count;
    return (!outdated || registry_remove(&t->registry, outdated, &count, err)) &&
           fingerprint_file(source, &file.tuned, err) &&
           registry_add(&t->registry, &file, source, NULL, err) &&
           registry_apply(&VECTOR_LAST(&t->registry.entries), &count, err);
}

static bool place_versions(void *context, struct error *err)
{
    const struct placing *placing = context;
    struct tuning *t = placing->t;
    for (size_t i = 0; i < t->targets.count; i++) {
        const struct target *target = &t->targets.items[i];
        enum version version = version_of(target, placing->run);
        const char *source = target->versions[version];
        if (t->placement == PLACE_IN_MIRROR && !mirror_place(&t->mirror, source, err))
            return false;
        if (t->placement == PLACE_BY_REPLACING && version != ORIGINAL &&
            !replace_target(t, target, source, err))
            return false;
    }
    return true;
}

/* Goes on after a failure, so that as few files as possible stay replaced. */
static bool restore_originals(void *context, struct error *err)
{
    struct registry *registry = &((struct placing *)context)->t->registry;
    bool ok = true;
    for (size_t i = registry->entries.count; i-- > 0;)
        if (!registry->entries.items[i].bundle &&
            !registry_remove(registry, &registry->entries.items[i], &(size_t){0}, err))
            ok = false;
    if (!ok)
        snprintf(err->remedy, sizeof err->remedy,
                 "the original is not back; correct the cause, then run `hone install --reapply`");
    return ok;
}

static bool poll_run(void *context, double seconds)
{
    const struct placing *placing = context;
    return placing->run->poll(placing->t, seconds);
}

static void list_overrides(const struct tuning *t, const struct run *run,
                           struct trial_settings *settings)
{
    for (size_t i = 0; i < t->targets.count; i++) {
        const struct target *target = &t->targets.items[i];
        const char *file = target->versions[version_of(target, run)];
        const string_vector *names = &target->file.names;
        for (size_t j = 0; j < names->count && t->placement == PLACE_BY_MOUNT; j++)
            VECTOR_PUSH(&settings->overrides, (struct binary_override){file, names->items[j]});
        /* Of the files that hone found, the busiest must run again. Every command opens libc. */
        if (i == 0 || t->request->binaries.count > 0)
            VECTOR_PUSH(&settings->watched,
                        t->placement == PLACE_BY_REPLACING ? names->items[0] : file);
    }
}

static bool run_once(struct tuning *t, struct run *run, struct error *err)
{
    char label[96];
    uint64_t number = ++t->result->runs;
    uint64_t planned =
        t->finding_runs + t->allocator_runs + UNMEASURED_RUNS + 2 * t->request->pairs;
    snprintf(label, sizeof label, "run %" PRIu64 " of %" PRIu64 ": %s", number,
             MAXIMUM(number, planned), run->step);
    tell_step(t->listener, "%s", label);
    struct trial_settings settings = {
        .command = run->command ?: command_of(t),
        .input = &t->input,
        .output_path = t->outputs[run->version],
        .errors_path = t->errors_path,
        .timeout = t->request->timeout,
        .sampler = run->sampler,
        .hooks = {place_versions, restore_originals, run->poll ? poll_run : NULL,
                  &(struct placing){t, run}},
        .label = label,
        .listener = t->listener,
    };
    list_overrides(t, run, &settings);
    bool ok = trial_run(&settings, &run->trial, err) && check_room(t, SMALLEST_ROOM, err);
    VECTOR_FREE(&settings.overrides);
    VECTOR_FREE(&settings.watched);
    size_t leftovers = run->trial.leftovers;
    if (ok && leftovers && !t->has_told_of_leftovers)
        tell_note(t->listener,
                  "the command left %zu process%s running; hone ends them after each run",
                  leftovers, leftovers == 1 ? "" : "es");
    t->has_told_of_leftovers |= leftovers > 0;
    return ok;
}

/* Passes on the end of the last run's standard error, or only the injected runtime's warnings. */
static void relay_errors(const struct tuning *t, bool only_warnings)
{
    struct file file;
    if (!t->errors_path || !file_open(&file, t->errors_path, &(struct error){0}))
        return;
    size_t total = 0, shown = 0;
    for (struct lines lines = lines_make(file.data, file.size); lines_next(&lines);)
        total++;
    struct lines lines = lines_make(file.data, file.size);
    for (size_t i = 0; shown < ERROR_LINES_SHOWN && lines_next(&lines); i++) {
        bool is_warning = lines.length > 6 && memcmp(lines.text, "hone: ", 6) == 0;
        if (only_warnings ? is_warning : total - i <= ERROR_LINES_SHOWN) {
            tell_note(t->listener, "the command said: %.*s",
                      (int)MINIMUM(lines.length, ERROR_LINE_LIMIT), lines.text);
            shown++;
        }
    }
    file_close(&file);
}

void relay_runtime_warnings(const struct tuning *t)
{
    relay_errors(t, true);
}

static bool has_succeeded(const struct trial *trial)
{
    return trial->status == 0 && !trial->timed_out;
}

static void explain_ending(const struct tuning *t, const struct run *run, struct error *err)
{
    char ending[128];
    int status = run->trial.status;
    if (run->trial.timed_out)
        snprintf(ending, sizeof ending, "timed out after %g s", t->request->timeout);
    else if (WIFSIGNALED(status))
        snprintf(ending, sizeof ending, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(ending, sizeof ending, "exited with status %d", WEXITSTATUS(status));
    if (!t->is_isolating)
        relay_errors(t, false);
    const char *remedy = run->trial.timed_out ? "raise --timeout, or give a shorter command" : NULL;
    if (run->version != ORIGINAL)
        error_set(err, subject_of(t), remedy ?: FAULT_REMEDY,
                  "the check failed: the command %s on the %s binary, but succeeds on the original",
                  ending, VERSION_NAMES[run->version]);
    else if (t->has_run_well)
        error_set(err, subject_of(t), remedy ?: "give a command that can be repeated",
                  "the training command succeeded once, but in run %u it %s on the original binary",
                  t->result->runs, ending);
    else
        error_set(err, subject_of(t), remedy ?: "give a command that succeeds, with exit status 0",
                  "the training command failed on the original binary: it %s", ending);
}

static void explain_disuse(const struct tuning *t, struct error *err)
{
    const char *path = t->targets.items[0].path;
    if (t->has_run_well)
        error_set(err, path, "give a command that does its work each time, such as `make -B`",
                  "the training command did not run it again in run %u", t->result->runs);
    else if (t->request->binaries.count == 1)
        error_set(err, path,
                  "give a command that starts or loads it; {} in the command stands for it",
                  "the training command never ran it");
    else
        error_set(err, path, "give a command that starts or loads them",
                  "the training command never ran it, nor any other of the named files");
}

/* Takes the metric's lines out of the saved output, because they are meant to differ. */
static bool read_metric_from(const struct tuning *t, const char *path, double *figure,
                             struct error *err)
{
    struct file output;
    if (!file_open(&output, path, err))
        return false;
    struct buffer rest = {0};
    *figure = metric_read(t->request->metric, &output, &rest);
    file_close(&output);
    inputs_release(path);
    bool ok = write_whole_file(path, rest.data, rest.size, err);
    buffer_free(&rest);
    return ok;
}

static enum outcome read_metric(const struct tuning *t, struct run *run, struct error *err)
{
    if (!read_metric_from(t, t->outputs[run->version], &run->metric, err) ||
        (isnan(run->metric) && t->errors_path &&
         !read_metric_from(t, t->errors_path, &run->metric, err)))
        return RUN_FAILED;
    if (run->metric > 0 && isfinite(run->metric))
        return RUN_PASSED;
    error_set(err, subject_of(t),
              "give a POSIX extended regular expression, such as 'tps = ([0-9.]+)'; it has no \\d",
              "--metric '%s' found no number above 0 in what the command printed on the %s binary",
              t->request->metric->pattern, VERSION_NAMES[run->version]);
    return run->version == ORIGINAL ? RUN_FAILED : RUN_FAULTY;
}

/* A command that works only once would fail on any version. */
static enum outcome assign_blame(struct tuning *t, const struct run *run, struct error *err)
{
    explain_ending(t, run, err);
    if (run->version == ORIGINAL)
        return RUN_FAILED;
    struct run again = {ORIGINAL, .step = "the original again"};
    return run_version(t, &again, err) == RUN_PASSED ? RUN_FAULTY : RUN_FAILED;
}

enum outcome run_version(struct tuning *t, struct run *run, struct error *err)
{
    if (!run_once(t, run, err))
        return RUN_FAILED;
    if (!has_succeeded(&run->trial))
        return assign_blame(t, run, err);
    if (!run->trial.opened_watched) {
        explain_disuse(t, err);
        return RUN_FAILED;
    }
    t->has_run_well = true;
    return t->request->metric && run->version != INSTRUMENTED ? read_metric(t, run, err)
                                                              : RUN_PASSED;
}
