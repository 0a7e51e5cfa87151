/* Chooses the files to tune, and keeps the list of what was left out. */
#include "tune/steps.h"

#include "base/path.h"
#include "base/rights.h"
#include "base/text.h"
#include "sets/hard_links.h"

#include <math.h>
#include <sys/stat.h>
#include <time.h>

/* A command that is too short for this many samples runs again, within the two limits. */
enum { ENOUGH_SAMPLES = 50, FINDING_RUN_LIMIT = 20 };
static const double FINDING_SECONDS_LIMIT = 1;

enum { SAMPLES_FOR_A_HINT = 20 };

const char *subject_of(const struct tuning *t)
{
    const struct tuning_request *request = t->request;
    return request->binaries.count == 1 ? request->binaries.items[0] : request->command[0];
}

static bool add_target(struct tuning *t, const char *path, double time_percent, struct error *err)
{
    char *real = realpath(path, NULL);
    if (!real)
        return FAIL_ERRNO(err, path, "open it");
    size_t number = t->targets_made++;
    struct target target = {
        .path = arena_string(&t->paths, path, strlen(path)),
        .time_percent = time_percent,
        .raw_profiles = scratch_path(t, "%zu.raw", number),
        .profile = scratch_path(t, "%zu.hprof", number),
        .signed_profile = scratch_path(t, "%zu.signed.hprof", number),
    };
    for (enum version version = 0; version < VERSION_COUNT; version++)
        target.versions[version] = scratch_path(t, "%zu.%s", number, VERSION_NAMES[version]);
    if (t->placement == PLACE_IN_MIRROR && !t->request->writes_bundle)
        VECTOR_PUSH(&target.file.names, copy_string(real));
    else
        find_hard_links(real, &target.file.names);
    free(real);
    VECTOR_PUSH(&t->targets, target);
    return fingerprint_file(path, &VECTOR_LAST(&t->targets).file.original, err);
}

void target_free(struct target *target)
{
    tuned_file_free(&target->file);
    edge_sum_free(&target->warm_up);
    optimize_report_free(&target->report);
    hazards_free(&target->hazards);
    free(target->allocator_path);
}

static void add_omission(struct tuning *t, const char *name, double time_percent,
                         const char *reason)
{
    VECTOR_PUSH(&t->result->bundle.left_out,
                (struct omission){copy_string(name), time_percent, copy_string(reason)});
}

bool leave_out(struct tuning *t, size_t index, const struct error *why, struct error *err)
{
    struct target *target = &t->targets.items[index];
    if (t->request->binaries.count == 1) {
        *err = *why;
        return false;
    }
    /* It is to be expected that hone cannot take every file that it finds. */
    bool is_expected = t->request->binaries.count == 0 && !t->is_isolating;
    (is_expected ? tell_note : tell_warning)(t->listener, "leaving out %s: %s", target->path,
                                             why->cause);
    add_omission(t, tuned_file_path(&target->file), target->time_percent, why->cause);
    target_free(target);
    memmove(target, target + 1, (--t->targets.count - index) * sizeof *target);
    return t->targets.count > 0 || FAIL(err, subject_of(t), why->remedy,
                                        "every file was left out, so there is nothing to tune");
}

bool for_each_target(struct tuning *t,
                     bool (*step)(struct tuning *t, struct target *target, struct error *err),
                     struct error *err)
{
    for (size_t i = 0; i < t->targets.count;) {
        struct error why;
        if (step(t, &t->targets.items[i], &why)) {
            i++;
        } else if (is_in_scratch(t, why.file)) {
            *err = why;
            return false;
        } else if (!leave_out(t, i, &why, err)) {
            return false;
        }
    }
    return true;
}

static struct target *find_target(const struct tuning *t, const char *path)
{
    for (size_t i = 0; i < t->targets.count; i++)
        if (is_same_file(t->targets.items[i].path, path) ||
            (t->mirror.place && strcmp(t->mirror.place, path) == 0))
            return &t->targets.items[i];
    return NULL;
}

static bool add_named_targets(struct tuning *t, struct error *err)
{
    for (size_t i = 0; i < t->request->binaries.count; i++) {
        const char *path = t->request->binaries.items[i];
        if (!find_target(t, path) && !add_target(t, path, NAN, err))
            return false;
    }
    return true;
}

static double total_seconds(const struct pc_sampler *sampler)
{
    return sampler->user_seconds + sampler->system_seconds;
}

static double percent_of_time(const struct pc_sampler *sampler, const struct time_share *share)
{
    return 100 * share->seconds / total_seconds(sampler);
}

static const char *name_of(const struct time_share *share)
{
    return share->kind == CODE_KERNEL ? "[kernel]"
           : share->kind == CODE_JIT  ? "[JIT code]"
                                      : share->name;
}

/* Returns NULL for a file. */
static const char *reason_of_kind(enum code_kind kind)
{
    static const char *const REASONS[] = {
        [CODE_DELETED] = "the command deletes it",
        [CODE_JIT] = "it is made at run time, and is in no file",
        [CODE_KERNEL] = "hone does not tune the kernel",
        [CODE_HIDDEN] = "this user may not inspect that process; name its binary to tune it",
    };
    return REASONS[kind];
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Returns NULL for a file that is worth tuning. */
static const char *reason_to_omit(const struct tuning *t, const struct time_share *share,
                                  double time_percent, struct timespec start)
{
    struct stat status;
    if (share->kind != CODE_FILE)
        return reason_of_kind(share->kind);
    if (time_percent < t->request->least_percent)
        return TOO_LITTLE_TIME;
    if (stat(share->name, &status) != 0)
        return reason_of_kind(CODE_DELETED);
    if (is_later(status.st_ctim, start))
        return "the command writes it";
    if (grants_privileges(share->name))
        return "it has a set-id bit or capabilities; name it to tune it";
    return t->targets.count < BUNDLE_FILE_LIMIT ? NULL : "a bundle has no room for more files";
}

static bool sample_command(struct tuning *t, struct pc_sampler *sampler, struct error *err)
{
    double seconds = 0;
    do {
        struct run run = {ORIGINAL, "finding where the time goes", .sampler = sampler};
        t->finding_runs++;
        if (run_version(t, &run, err) != RUN_PASSED)
            return false;
        seconds += run.trial.wall_seconds;
    } while (sampler->sample_count < ENOUGH_SAMPLES && t->finding_runs < FINDING_RUN_LIMIT &&
             seconds < FINDING_SECONDS_LIMIT);
    pc_sampler_finish(sampler);
    return true;
}

static bool explain_no_targets(const struct tuning *t, struct error *err)
{
    const omission_vector *left_out = &t->result->bundle.left_out;
    for (size_t i = 0; i < MINIMUM(left_out->count, 5); i++)
        tell_note(t->listener, "%.1f%% of the CPU time is in %s: %s",
                  left_out->items[i].time_percent, left_out->items[i].name,
                  left_out->items[i].reason);
    return FAIL(err, subject_of(t),
                "give a command that computes for a second or more, or name the binaries before --",
                "the command spends no measurable CPU time in a file that hone can tune");
}

static bool add_found_targets(struct tuning *t, struct error *err)
{
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    struct pc_sampler sampler = {.may_send_signals = true,
                                 .weighs_programs = t->request->tries_allocators};
    bool ok = sample_command(t, &sampler, err);
    for (size_t i = 0; ok && i < sampler.shares.count; i++) {
        const struct time_share *share = &sampler.shares.items[i];
        double time_percent = percent_of_time(&sampler, share);
        /* A program chooses the allocator of its libraries, however little it does itself. */
        double process_percent = 100 * share->process_seconds / total_seconds(&sampler);
        const char *reason = reason_to_omit(t, share, fmax(time_percent, process_percent), start);
        if (reason) {
            add_omission(t, name_of(share), time_percent, reason);
        } else {
            tell_note(t->listener, "%4.1f%% of the CPU time is in %s", time_percent, share->name);
            ok = add_target(t, share->name, time_percent, err);
        }
    }
    if (ok)
        hint_at_allocator(t, &sampler);
    pc_sampler_free(&sampler);
    return ok && (t->targets.count > 0 || explain_no_targets(t, err));
}

bool choose_targets(struct tuning *t, struct error *err)
{
    return t->request->binaries.count ? add_named_targets(t, err) : add_found_targets(t, err);
}

static bool was_left_out(const struct tuning *t, const char *path)
{
    const omission_vector *left_out = &t->result->bundle.left_out;
    for (size_t i = 0; i < left_out->count; i++)
        if (strcmp(left_out->items[i].name, path) == 0)
            return true;
    return false;
}

void weigh_named_targets(struct tuning *t, struct pc_sampler *sampler)
{
    if (sampler->sample_count < SAMPLES_FOR_A_HINT)
        return;
    pc_sampler_finish(sampler);
    for (size_t i = 0; i < t->targets.count; i++)
        t->targets.items[i].time_percent = 0;
    double named = 0;
    struct buffer elsewhere = {0};
    for (size_t i = 0; i < sampler->shares.count; i++) {
        const struct time_share *share = &sampler->shares.items[i];
        double time_percent = percent_of_time(sampler, share);
        struct target *target = share->kind == CODE_FILE ? find_target(t, share->name) : NULL;
        if (target) {
            target->time_percent += time_percent;
            named += time_percent;
            continue;
        }
        if (!was_left_out(t, name_of(share)))
            add_omission(t, name_of(share), time_percent,
                         reason_of_kind(share->kind) ?: "it was not named");
        if (time_percent >= 10 || i == 0)
            buffer_printf(&elsewhere, "%s%.0f%% in %s", elsewhere.size ? ", " : "", time_percent,
                          name_of(share));
    }
    if (named < 50 && elsewhere.size)
        tell_note(t->listener,
                  "only %.0f%% of the command's CPU time is in %s. Most is elsewhere: %s. If you "
                  "name no binary, hone tunes the files that take the time",
                  named, t->targets.count == 1 ? t->targets.items[0].path : "the named files",
                  (const char *)elsewhere.data);
    buffer_free(&elsewhere);
    hint_at_allocator(t, sampler);
}
