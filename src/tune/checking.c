/* Compares the tuned files' behaviour and speed with the originals'. */
#include "tune/steps.h"

#include "base/text.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SECOND_OPINIONS = 3, /* runs of the original before the tuned files get the blame */
    LONG_WAIT_SECONDS = 120,
};

static bool record_written_files(struct tuning *t, struct error *err)
{
    const const_string_vector *paths = &t->request->compared_files;
    VECTOR_RESET(&t->written_files, paths->count);
    for (size_t i = 0; i < paths->count; i++)
        if (!fingerprint_file(paths->items[i], &t->written_files.items[i], err))
            return FAIL(err, paths->items[i],
                        "give --compare a regular file that the command writes",
                        "the command did not write it");
    return true;
}

/* Returns the first file that is not as the original wrote it, or NULL. */
static const char *find_differing_file(const struct tuning *t)
{
    for (size_t i = 0; i < t->written_files.count; i++) {
        const char *path = t->request->compared_files.items[i];
        struct fingerprint now;
        if (!fingerprint_file(path, &now, &(struct error){0}) ||
            !fingerprints_match(&now, &t->written_files.items[i]))
            return path;
    }
    return NULL;
}

/* Runs the command, and compares the files that it writes. */
static enum outcome run_and_compare_files(struct tuning *t, struct run *run, struct error *err)
{
    enum outcome outcome = run_version(t, run, err);
    const char *path = outcome == RUN_PASSED ? find_differing_file(t) : NULL;
    if (!path)
        return outcome;
    if (run->version == ORIGINAL) {
        error_set(err, path, "make the command write the same each time, or leave out --compare",
                  "the original writes it differently from run to run");
        return RUN_FAILED;
    }
    if (run_and_compare_files(t, &(struct run){ORIGINAL, .step = "the original again"}, err) !=
        RUN_PASSED)
        return RUN_FAILED;
    error_set(err, subject_of(t), FAULT_REMEDY,
              "the check failed: the tuned binary writes %s differently from the original", path);
    return RUN_FAULTY;
}

bool run_baseline(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    uint64_t pairs = request->pairs, runs = UNMEASURED_RUNS + 2 * pairs;
    tell_note(t->listener,
              "the command will run %" PRIu64 "%s times: on the original, to train, to check, and "
              "%" PRIu64 " pair%s to measure%s",
              runs, t->finding_runs ? " more" : "", pairs, plural(pairs),
              request->tries_allocators ? "; and more to compare allocators" : "");
    if (t->mirror.filled_part_of_argument)
        tell_note(t->listener,
                  "%s within an argument stands for the binary too; --placeholder chooses another "
                  "mark",
                  request->placeholder);
    struct run run = {ORIGINAL, .step = "the original"};
    if (run_version(t, &run, err) != RUN_PASSED || !record_written_files(t, err))
        return false;
    t->original_seconds = run.trial.cpu_seconds;
    if (request->metric)
        tell_note(t->listener, "the metric is %g on the original, and %s is better (see --better)",
                  run.metric, request->metric->higher_is_better ? "higher" : "lower");
    double seconds = run.trial.wall_seconds * (double)runs;
    if (seconds > LONG_WAIT_SECONDS && pairs > 0)
        tell_note(t->listener,
                  "that will take about %.0f minutes; --runs 0 leaves out the measuring",
                  seconds / 60);
    return link(t->outputs[ORIGINAL], t->first_output) == 0 ||
           FAIL_ERRNO(err, t->first_output, "create it");
}

/* What the latest outputs of the two versions say, beside the original's first. */
struct evidence {
    size_t differing_line; /* of the tuned output, if it is like neither of the original's */
    bool original_varies, is_empty;
    struct steady_lines steady;
};

static bool read_evidence(const struct tuning *t, struct evidence *evidence, struct error *err)
{
    struct file first = {0}, latest = {0}, tuned = {0};
    bool ok = file_open(&first, t->first_output, err) &&
              file_open(&latest, t->outputs[ORIGINAL], err) &&
              file_open(&tuned, t->outputs[TUNED], err);
    *evidence = (struct evidence){.is_empty = tuned.size == 0};
    if (ok && first_differing_line(&latest, &tuned) != 0)
        evidence->differing_line = first_differing_line(&first, &tuned);
    evidence->original_varies = ok && first_differing_line(&first, &latest) != 0;
    if (evidence->original_varies)
        evidence->steady = compare_steady_lines(&first, &latest, &tuned);
    file_close(&first);
    file_close(&latest);
    file_close(&tuned);
    return ok;
}

/* Call it after each run of the tuned files. */
static enum outcome check_output(struct tuning *t, struct error *err)
{
    struct tuning_result *result = t->result;
    if (result->output == OUTPUT_VARIES || result->output == OUTPUT_IGNORED)
        return RUN_PASSED;
    struct evidence evidence;
    for (unsigned opinions = 0; read_evidence(t, &evidence, err); opinions++) {
        if (evidence.original_varies || evidence.differing_line == 0) {
            result->output = evidence.original_varies ? OUTPUT_VARIES
                             : evidence.is_empty      ? OUTPUT_EMPTY
                                                      : OUTPUT_SAME;
            result->steady = evidence.steady;
            return RUN_PASSED;
        }
        if (opinions == SECOND_OPINIONS || t->is_isolating) {
            error_set(err, subject_of(t),
                      "if that line tells the time taken, add --ignore-output; " FAULT_REMEDY,
                      "the check failed: the tuned binary's standard output differs from the "
                      "original's at line %zu",
                      evidence.differing_line);
            return RUN_FAULTY;
        }
        if (opinions == 0)
            tell_note(t->listener,
                      "the output differs; running the original again, up to %d times, to see "
                      "whether its own varies",
                      SECOND_OPINIONS);
        if (run_version(t, &(struct run){ORIGINAL, .step = "the original again"}, err) !=
            RUN_PASSED)
            break;
    }
    return RUN_FAILED;
}

enum outcome run_and_check(struct tuning *t, struct run *run, struct error *err)
{
    enum outcome outcome = run_and_compare_files(t, run, err);
    return outcome == RUN_PASSED ? check_output(t, err) : outcome;
}

static enum outcome check(struct tuning *t, struct error *err)
{
    struct run run = {TUNED, .step = t->is_isolating ? "finding the file at fault" : "checking"};
    return run_and_check(t, &run, err);
}

static void record(struct series *series, size_t pair, enum version version, double value)
{
    (version == TUNED ? series->tuned : series->original)[pair] = value;
}

/* Each version goes first in every other pair, which cancels a drift in the machine's speed. */
static enum outcome measure_pair(struct tuning *t, size_t pair, struct error *err)
{
    const double resolution = 1e-6; /* no time may be zero, because ratios are taken */
    struct tuning_result *result = t->result;
    for (size_t turn = 0; turn < 2; turn++) {
        struct run run = {turn == pair % 2 ? ORIGINAL : TUNED, .step = "measuring"};
        enum outcome outcome = run_and_compare_files(t, &run, err);
        if (outcome != RUN_PASSED)
            return outcome;
        record(&result->cpu, pair, run.version, MAXIMUM(run.trial.cpu_seconds, resolution));
        record(&result->wall, pair, run.version, MAXIMUM(run.trial.wall_seconds, resolution));
        if (t->request->metric)
            record(&result->metric, pair, run.version, run.metric);
    }
    return check_output(t, err);
}

static enum outcome check_then_measure(struct tuning *t, struct error *err)
{
    enum outcome outcome = check(t, err);
    for (size_t pair = 0; pair < t->request->pairs && outcome == RUN_PASSED; pair++)
        outcome = measure_pair(t, pair, err);
    return outcome;
}

/* Puts the targets in one at a time, so it also finds a file that fails only beside another. */
static bool leave_out_faulty_targets(struct tuning *t, tuning_test *test, struct error *err)
{
    tell_note(t->listener, "%s; trying the files one at a time", err->cause);
    size_t count_before = t->targets.count;
    for (size_t i = 0; i < t->targets.count; i++)
        t->targets.items[i].stays_original = true;
    t->is_isolating = true;
    for (size_t i = 0; i < t->targets.count;) {
        struct error why;
        t->targets.items[i].stays_original = false;
        enum outcome outcome = test(t, &why);
        if (outcome == RUN_FAILED)
            *err = why;
        if (outcome == RUN_FAILED || (outcome == RUN_FAULTY && !leave_out(t, i, &why, err)))
            return false;
        i += outcome == RUN_PASSED;
    }
    t->is_isolating = false;
    if (t->targets.count == count_before)
        tell_note(t->listener, "the failure did not recur, so no one file can be blamed");
    return t->targets.count < count_before;
}

bool pass_without_faulty_targets(struct tuning *t, tuning_test *test, tuning_test *quick_test,
                                 struct error *err)
{
    enum outcome outcome;
    while ((outcome = test(t, err)) == RUN_FAULTY) {
        if (t->targets.count == 1)
            error_set(err, t->targets.items[0].path, err->remedy, "%s", err->cause);
        if (t->targets.count == 1 || !leave_out_faulty_targets(t, quick_test, err))
            return false;
    }
    return outcome == RUN_PASSED;
}

static struct series make_series(size_t pairs, bool higher_is_better)
{
    return (struct series){ALLOCATE(double, pairs), ALLOCATE(double, pairs), pairs,
                           higher_is_better};
}

bool check_and_measure(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    struct tuning_result *result = t->result;
    result->output = request->ignores_output ? OUTPUT_IGNORED : OUTPUT_SAME;
    result->cpu = make_series(request->pairs, false);
    result->wall = make_series(request->pairs, false);
    if (request->metric)
        result->metric = make_series(request->pairs, request->metric->higher_is_better);
    /* The code is checked first, so that no allocator gets the blame for it. */
    t->allocator_runs = request->tries_allocators;
    if (request->tries_allocators &&
        !(pass_without_faulty_targets(t, check, check, err) && choose_allocator(t, err)))
        return false;
    return pass_without_faulty_targets(t, check_then_measure, check, err);
}
