/* Instruments the targets, and turns one run of the command into a profile for each. */
#include "tune/steps.h"

#include "base/output.h"
#include "base/temporary.h"
#include "base/text.h"
#include "merge/merge_job.h"
#include "tune/binary_output.h"

#include <sys/stat.h>
#include <unistd.h>

/* Beyond its counters and their map, a raw profile has a table of indirect targets. */
enum { PROFILE_TABLE_ROOM = 1 << 20 };

static bool instrument(struct tuning *t, const struct target *target, struct error *err)
{
    tell_step(t->listener, "instrumenting %s", target->path);
    struct buffer pattern = {0};
    add_to_pattern(&pattern, target->raw_profiles);
    buffer_string(&pattern, "/%m");
    struct rewrite_settings settings = t->settings;
    settings.debug_output = DEBUG_NOT_WRITTEN;
    struct instrument_report report;
    bool ok = instrument_file(target->path, target->versions[INSTRUMENTED], (char *)pattern.data,
                              &settings, &report, NULL, err);
    if (ok && report.out_of_reach)
        tell_warning(t->listener,
                     "%s is too large to count whole: %s of its %s functions stay untuned. "
                     "--sample profiles all of them",
                     target->path, grouped(report.out_of_reach).text,
                     grouped(report.functions).text);
    buffer_free(&pattern);
    return ok;
}

static bool prepare_target(struct tuning *t, struct target *target, struct error *err)
{
    bool is_replaced = t->placement == PLACE_BY_REPLACING;
    return (!is_replaced || check_may_replace(tuned_file_path(&target->file), err)) &&
           (t->perf ? check_not_refused(target->path, &t->settings, err)
                    : instrument(t, target, err)) &&
           (is_replaced ||
            copy_binary(target->path, target->versions[ORIGINAL], target->path, NULL, err));
}

bool instrument_targets(struct tuning *t, struct error *err)
{
    unsetenv("HONE_PROFILE");
    return (!t->request->samples || (t->perf = find_sampler(err)) != NULL) &&
           for_each_target(t, prepare_target, err);
}

static bool has_warm_up(const struct tuning *t)
{
    return t->request->warm_up_seconds > 0 || t->request->warm_up_text;
}

static bool sum_raw_profiles(const struct target *target, struct edge_sum *sum, struct error *err)
{
    string_vector paths = {0};
    bool ok = list_files(target->raw_profiles, &paths, err);
    for (size_t i = 0; ok && i < paths.count; i++) {
        struct file file;
        ok = file_open(&file, paths.items[i], err) && edge_sum_add(sum, &file, 1, err);
        file_close(&file);
    }
    string_vector_free(&paths);
    return ok;
}

static bool has_printed(const struct tuning *t, const char *path)
{
    const char *text = t->request->warm_up_text;
    struct file output;
    if (!path || !file_open(&output, path, &(struct error){0}))
        return false;
    bool found = memmem(output.data, output.size, text, strlen(text)) != NULL;
    file_close(&output);
    return found;
}

static void forget_warm_up(struct target *target)
{
    edge_sum_free(&target->warm_up);
    target->warm_up = (struct edge_sum){0};
}

/* The counters are read and later subtracted. Clearing them would race with the increments. A file
 * that is growing at this moment cannot be read, so the next poll tries again. */
static bool poll_warm_up(void *tuning, double seconds)
{
    struct tuning *t = tuning;
    if (seconds < t->request->warm_up_seconds ||
        (t->request->warm_up_text && !has_printed(t, t->outputs[INSTRUMENTED]) &&
         !has_printed(t, t->errors_path)))
        return true;
    for (size_t i = 0; i < t->targets.count; i++) {
        forget_warm_up(&t->targets.items[i]);
        if (!sum_raw_profiles(&t->targets.items[i], &t->targets.items[i].warm_up,
                              &(struct error){0}))
            return true;
    }
    t->is_warm = true;
    return false;
}

/* Each edge that ran keeps a count of at least 1. The path into a loop that began during the
 * warm-up would otherwise look as if it never ran. */
static void subtract_warm_up(struct edge_profile *profile, const struct edge_profile *warm_up)
{
    for (size_t i = 0; i < warm_up->edges.count; i++) {
        struct edge edge = warm_up->edges.items[i];
        edge.count = edge.count > 0 ? 1 - edge.count : 0;
        edge_profile_add(profile, edge);
    }
    for (size_t i = 0; i < warm_up->functions.count; i++) {
        struct profiled_function function = warm_up->functions.items[i];
        function.instructions = function.instructions > 0 ? 1 - function.instructions : 0;
        edge_profile_add_function(profile, function);
    }
}

/* The runtime lets the program run on if it has no room for a profile. */
static bool explain_empty_profile(struct tuning *t, const struct target *target, struct error *err)
{
    struct stat status = {0};
    stat(target->versions[INSTRUMENTED], &status);
    return check_room(t, (uint64_t)status.st_size + PROFILE_TABLE_ROOM, err) &&
           FAIL(err, target->path, "give a command that starts or loads it",
                "the training command never ran it, so there is no profile");
}

static bool write_counted_profile(struct tuning *t, struct target *target, struct error *err)
{
    struct edge_sum sum = {0};
    struct buffer out = {0};
    bool ok = sum_raw_profiles(target, &sum, err) && edge_sum_finish(&sum, err) &&
              edge_sum_finish(&target->warm_up, err);
    subtract_warm_up(&sum.profile, &target->warm_up.profile);
    forget_warm_up(target);
    edge_profile_settle(&sum.profile);
    ok = ok && (sum.profile.edges.count > 0 || explain_empty_profile(t, target, err));
    if (ok)
        edge_profile_write_merged(&sum.profile, &out);
    ok = ok && write_whole_file(target->profile, out.data, out.size, err);
    buffer_free(&out);
    edge_sum_free(&sum);
    return ok;
}

static bool reset_counts(struct target *target, struct error *err)
{
    forget_warm_up(target);
    remove_tree(target->raw_profiles);
    /* Root's command may change to another user. */
    return (mkdir(target->raw_profiles, 0700) == 0 &&
            (geteuid() != 0 || chmod(target->raw_profiles, 01777) == 0)) ||
           FAIL_ERRNO(err, target->raw_profiles, "make it");
}

static enum outcome run_instrumented(struct tuning *t, struct pc_sampler *sampler,
                                     struct error *err)
{
    for (size_t i = 0; i < t->targets.count; i++)
        if (!reset_counts(&t->targets.items[i], err))
            return RUN_FAILED;
    t->is_warm = false;
    struct run run = {INSTRUMENTED, t->is_isolating ? "finding the file at fault" : "training",
                      .sampler = sampler, .poll = has_warm_up(t) ? poll_warm_up : NULL};
    return run_version(t, &run, err);
}

static enum outcome try_instrumented(struct tuning *t, struct error *err)
{
    return run_instrumented(t, NULL, err);
}

/* Named binaries are weighed in this run, because it is neither timed nor compared. Sampling can
 * make a system call fail with EINTR, so a failure counts only if it recurs without sampling. */
static enum outcome count(struct tuning *t, struct error *err)
{
    if (t->request->binaries.count == 0)
        return try_instrumented(t, err);
    struct pc_sampler sampler = {0};
    enum outcome outcome = run_instrumented(t, &sampler, err);
    if (outcome == RUN_PASSED)
        weigh_named_targets(t, &sampler);
    pc_sampler_free(&sampler);
    return outcome == RUN_FAULTY ? try_instrumented(t, err) : outcome;
}

static bool train_by_counting(struct tuning *t, struct error *err)
{
    if (!pass_without_faulty_targets(t, count, try_instrumented, err))
        return false;
    relay_runtime_warnings(t);
    if (has_warm_up(t) && !t->is_warm)
        return FAIL(err, subject_of(t),
                    t->request->warm_up_text
                        ? "make the command print that text, unbuffered, when it is warm"
                        : "shorten --warm-up, or give a longer command",
                    "the training command ended before its warm-up did");
    return for_each_target(t, write_counted_profile, err);
}

static bool write_sampled_profile(struct tuning *t, struct target *target, struct error *err)
{
    const char *recording = scratch_path(t, "perf.data");
    struct merge_job job = {.output = target->profile,
                            .binaries = {.items = &target->path, .count = 1},
                            .listener = target == t->targets.items ? t->listener : NULL};
    bool ok = merge_job_add(&job, recording, 1, err) && merge_job_run(&job, err);
    merge_job_free(&job);
    /* A recording that has nothing of this file is no fault of the scratch folder. */
    if (!ok && strcmp(err->file, recording) == 0)
        error_set(err, target->path, err->remedy, "%s", err->cause);
    return ok;
}

static bool train_by_sampling(struct tuning *t, struct error *err)
{
    string_vector command =
        sampling_command(t->perf, t->original_seconds, scratch_path(t, "perf.data"), command_of(t));
    tell_note(t->listener, "training on %s from perf", sampler_title(t->perf));
    struct run run = {ORIGINAL, "sampling", .command = command.items};
    bool ok = run_version(t, &run, err) == RUN_PASSED;
    string_vector_free(&command);
    return ok && for_each_target(t, write_sampled_profile, err);
}

bool train(struct tuning *t, struct error *err)
{
    return t->perf ? train_by_sampling(t, err) : train_by_counting(t, err);
}
