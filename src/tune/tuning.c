#include "tune/steps.h"

#include "base/output.h"
#include "base/temporary.h"
#include "base/text.h"
#include "tune/binary_output.h"
#include "tune/debug_output.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>

struct ratio_estimate speed_up(const struct series *series)
{
    return series->higher_is_better
               ? estimate_ratio(series->original, series->tuned, series->pairs)
               : estimate_ratio(series->tuned, series->original, series->pairs);
}

const struct series *deciding_series(const struct tuning_result *result)
{
    return result->metric.pairs ? &result->metric : &result->cpu;
}

const char *deciding_series_name(const struct tuning_result *result)
{
    return result->metric.pairs ? "the metric" : "CPU time";
}

/* These checks come first, so that a mistake costs no training. */
static bool check_paths(const struct tuning_request *request, struct error *err)
{
    for (size_t i = 0; i < request->binaries.count; i++) {
        const char *path = request->binaries.items[i];
        struct stat status;
        if (stat(path, &status) != 0)
            return FAIL_ERRNO(err, path, "open it");
        if (!S_ISREG(status.st_mode))
            return FAIL(err, path, "name a program or a shared library",
                        "it is not a regular file");
    }
    return request->writes_bundle
               ? bundle_check_destination(request->output, err)
               : check_binary_output(request->binaries.items[0], request->output, err);
}

static bool optimize_target(struct tuning *t, struct target *target, struct error *err)
{
    tell_step(t->listener, "optimizing %s", target->path);
    struct profile_request profiles = {
        {.items = &target->profile, .count = 1},
        .saved_path =
            t->request->writes_bundle || t->request->saved_profile ? target->signed_profile : NULL};
    struct rewrite_settings settings = t->settings;
    settings.debug_listener = t->listener;
    return optimize_file(target->path, &profiles, target->versions[TUNED], &settings,
                         &target->report, NULL, err);
}

static bool check_speed_up(const struct tuning *t, struct error *err)
{
    double least = t->request->least_speed_up;
    if (least == 0)
        return true;
    struct ratio_estimate estimate = speed_up(deciding_series(t->result));
    return estimate.low >= least ||
           FAIL(err, subject_of(t),
                estimate.ratio >= least ? "more --runs narrow the interval" : NULL,
                "a speed-up of %gx was not shown, so nothing was written: it is %.3fx in %s, with "
                "a 95%% interval of %.3fx to %.3fx",
                least, estimate.ratio, deciding_series_name(t->result), estimate.low,
                estimate.high);
}

/* Reads the original again, which also renews its stamp after --in-place. */
static bool check_unchanged(struct target *target, struct error *err)
{
    struct fingerprint now;
    if (!fingerprint_file(target->path, &now, err))
        return false;
    bool is_same = fingerprints_match(&now, &target->file.original);
    target->file.original = now;
    return is_same ||
           FAIL(err, target->path, "tune it again", "it changed while it was being tuned");
}

static int compare_omissions(const void *left, const void *right)
{
    const struct omission *a = left, *b = right;
    /* An unknown share goes first. */
    double x = fmin(a->time_percent, INFINITY), y = fmin(b->time_percent, INFINITY);
    return x == y ? strcmp(a->name, b->name) : x < y ? 1 : -1;
}

static struct bundle_file describe_target(const struct target *target)
{
    const struct optimize_report *report = &target->report;
    return (struct bundle_file){
        .file = target->file,
        .tuned_path = copy_string(target->versions[TUNED]),
        .profile_path = copy_string(target->signed_profile),
        .time_percent = target->time_percent,
        .optimized_percent = percent(report->optimized_instructions, report->profiled_instructions),
        .unmeasured_functions = (double)report->unmeasured_functions,
        .visible_percent = percent(report->coverage.bounded_size, report->coverage.code_size),
        .allocator = target->allocator,
        .allocator_path = target->allocator_path ? copy_string(target->allocator_path) : NULL,
    };
}

/* Moves each target's names and report into the result. */
static void fill_result(struct tuning *t)
{
    struct tuning_result *result = t->result;
    struct bundle *bundle = &result->bundle;
    bundle->folder = copy_string(t->request->output);
    bundle->hone_version = copy_string(HONE_VERSION);
    for (char **word = t->request->command; *word; word++)
        VECTOR_PUSH(&bundle->command, copy_string(*word));
    for (size_t i = 0; i < t->request->stored_options.count; i++)
        VECTOR_PUSH(&bundle->options, copy_string(t->request->stored_options.items[i]));
    for (size_t i = 0; i < t->targets.count; i++) {
        struct target *target = &t->targets.items[i];
        VECTOR_PUSH(&bundle->files, describe_target(target));
        VECTOR_PUSH(&result->optimizations, target->report);
        target->file = (struct tuned_file){0};
        target->report = (struct optimize_report){0};
    }
    VECTOR_SORT(&bundle->left_out, compare_omissions);
    if (t->request->pairs > 0) {
        struct ratio_estimate estimate = speed_up(deciding_series(result));
        bundle->measure = copy_string(deciding_series_name(result));
        bundle->speed_up = estimate.ratio;
        bundle->low = estimate.low;
        bundle->high = estimate.high;
    }
}

static bool save_profile(const char *path, const char *source, struct error *err)
{
    struct file file = {0};
    bool ok = !path ||
              (file_open(&file, source, err) && write_whole_file(path, file.data, file.size, err));
    file_close(&file);
    return ok;
}

static bool write_output(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    for (size_t i = 0; i < t->targets.count && request->writes_bundle; i++)
        if (!check_unchanged(&t->targets.items[i], err))
            return false;
    fill_result(t);
    if (request->writes_bundle)
        return save_profile(request->saved_profile, t->targets.items[0].signed_profile, err) &&
               bundle_write(&t->result->bundle, err);
    const struct target *target = &t->targets.items[0];
    return save_profile(request->saved_profile, target->signed_profile, err) &&
           copy_with_debug_file(target->path, request->output, target->versions[TUNED], t->listener,
                                err);
}

static void tuning_free(struct tuning *t)
{
    for (size_t i = 0; i < t->targets.count; i++)
        target_free(&t->targets.items[i]);
    VECTOR_FREE(&t->targets);
    VECTOR_FREE(&t->written_files);
    mirror_free(&t->mirror);
    registry_close(&t->registry);
    replay_close(&t->input);
    if (t->scratch)
        temporary_remove(t->scratch);
    free(t->scratch);
    arena_free(&t->paths);
}

bool tune(const struct tuning_request *request, struct tuning_result *result, struct error *err)
{
    *result = (struct tuning_result){0};
    struct tuning t = {.request = request,
                       .listener = request->listener,
                       .result = result,
                       .settings = request->settings};
    t.settings.ignores_unmatched_names = request->binaries.count != 1;
    t.settings.final_output = request->output;
    t.settings.debug_output =
        request->writes_bundle ? DEBUG_NAMED_BY_BUILD_ID : DEBUG_NAMED_BY_OUTPUT;
    adopt_orphans();
    bool ok = check_paths(request, err) && make_scratch(&t, err) &&
              check_allocator_folders(&t, err) && prepare_placement(&t, err) &&
              choose_targets(&t, err) && instrument_targets(&t, err) && run_baseline(&t, err) &&
              train(&t, err) && for_each_target(&t, optimize_target, err) &&
              check_and_measure(&t, err) && check_speed_up(&t, err) &&
              fix_allocator_paths(&t, err) && write_output(&t, err);
    if (!ok && is_in_scratch(&t, err->file) && strstr(err->cause, strerror(ENOSPC)))
        error_set(err, t.scratch, FULL_SCRATCH_REMEDY, "the temporary folder is full: %s",
                  err->cause);
    tuning_free(&t);
    return ok;
}

static void series_free(struct series *series)
{
    free(series->original);
    free(series->tuned);
}

void tuning_result_free(struct tuning_result *result)
{
    bundle_free(&result->bundle);
    for (size_t i = 0; i < result->optimizations.count; i++)
        optimize_report_free(&result->optimizations.items[i]);
    VECTOR_FREE(&result->optimizations);
    allocator_choice_free(&result->allocator);
    series_free(&result->cpu);
    series_free(&result->wall);
    series_free(&result->metric);
}
