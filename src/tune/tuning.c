/* Every run gets an override, the original's too, so that the runs differ in nothing but the code.
 */
#include "tune/tuning.h"

#include "base/lines.h"
#include "base/temporary.h"
#include "base/text.h"
#include "process/sampling.h"
#include "process/trial.h"
#include "tune/binary_output.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    UNMEASURED_RUNS = 3, /* the original, training and the check */
    SECOND_OPINIONS =
        3, /* runs of the original before a difference is blamed on the tuned binary */
    ERROR_LINES_SHOWN = 10,
    LONG_WAIT_SECONDS = 120,
};

enum version { ORIGINAL, INSTRUMENTED, TUNED, VERSION_COUNT };
static const char *const version_names[] = {"original", "instrumented", "tuned"};

struct tuning {
    const struct tuning_request *request;
    struct tuning_result *result;
    uint32_t mode; /* the binary's permissions */
    struct arena paths;
    char *scratch;
    const char *folder; /* within `scratch` */
    const char *binaries[VERSION_COUNT], *outputs[VERSION_COUNT];
    const char *first_output, *profiles;
    const struct sampler *sampler; /* with --sample */
    double original_seconds;       /* of CPU time */
    struct trials trials;
};

static char *path_in_folder(struct tuning *t, const char *name, const char *suffix)
{
    char *path = format_string("%s/%s%s", t->folder, name, suffix);
    char *kept = arena_string(&t->paths, path, strlen(path));
    free(path);
    return kept;
}

/* A server that root starts takes on another user, who must then reach the override and write
 * profiles. Others may pass through the folders but not list them, and the inner name is secret. */
static bool make_scratch(struct tuning *t, struct error *err)
{
    if (!(t->folder = t->scratch = temporary_folder(err)))
        return false;
    struct statvfs system;
    if (statvfs(t->scratch, &system) == 0 && (system.f_flag & ST_NOEXEC))
        return FAIL(err, t->scratch, "set TMPDIR to a folder that allows it",
                    "its file system does not let programs run");
    if (!(t->folder = mkdtemp(path_in_folder(t, "XXXXXX", ""))))
        return FAIL_ERRNO(err, t->scratch, "make a folder in it");
    t->profiles = path_in_folder(t, "profiles", "");
    bool is_shared = geteuid() == 0 && !(t->mode & (S_ISUID | S_ISGID));
    return (mkdir(t->profiles, 0700) == 0 &&
            (!is_shared || (chmod(t->profiles, 01777) == 0 && chmod(t->folder, 0711) == 0 &&
                            chmod(t->scratch, 0711) == 0))) ||
           FAIL_ERRNO(err, t->profiles, "make it");
}

/* The output is checked first, so that a path that cannot be written costs no training. */
static bool prepare(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    struct stat status;
    if (stat(request->binary, &status) != 0)
        return FAIL_ERRNO(err, request->binary, "open it");
    if (!S_ISREG(status.st_mode))
        return FAIL(err, request->binary, "name a program or a shared library",
                    "it is not a regular file");
    t->mode = status.st_mode & ALLPERMS;
    if (!check_binary_output(request->binary, request->output, err) || !make_scratch(t, err))
        return false;
    for (enum version version = 0; version < VERSION_COUNT; version++) {
        t->binaries[version] = path_in_folder(t, version_names[version], "");
        t->outputs[version] = path_in_folder(t, version_names[version], ".stdout");
    }
    t->first_output = path_in_folder(t, "first", ".stdout");
    t->trials.listener = request->listener;
    t->trials.errors_path = request->shows_errors ? NULL : path_in_folder(t, "stderr", "");
    return trials_open(&t->trials, request->binary, request->command, request->placeholder,
                       t->folder, err);
}

static bool instrument(struct tuning *t, struct error *err)
{
    unsetenv("HONE_PROFILE");
    tell_progress(t->request->listener, "instrumenting");
    struct buffer pattern = {0};
    add_to_pattern(&pattern, t->profiles);
    buffer_string(&pattern, "/%m");
    bool ok = instrument_file(t->request->binary, t->binaries[INSTRUMENTED], (char *)pattern.data,
                              &t->request->settings, &(struct instrument_report){0},
                              t->request->listener, err);
    buffer_free(&pattern);
    return ok;
}

/* A binary that cannot be rewritten costs no training. */
static bool prepare_sampling(struct tuning *t, struct error *err)
{
    struct file file;
    if (!file_open(&file, t->request->binary, err))
        return false;
    struct rewrite rw;
    bool ok = rewrite_open(&rw, file.path, file.data, file.size, &t->request->settings, err);
    rewrite_close(&rw);
    file_close(&file);
    return ok && (t->sampler = find_sampler(err)) != NULL;
}

static bool make_overrides(struct tuning *t, struct error *err)
{
    return (t->request->samples ? prepare_sampling : instrument)(t, err) &&
           copy_binary(t->request->binary, t->binaries[ORIGINAL], t->request->binary, NULL, err);
}

/* Passes on the end of the last run's standard error, or only the injected runtime's warnings. */
static void relay_errors(const struct tuning *t, bool only_warnings)
{
    struct file file;
    if (!t->trials.errors_path || !file_open(&file, t->trials.errors_path, &(struct error){0}))
        return;
    size_t total = 0, shown = 0;
    for (struct lines lines = lines_make(file.data, file.size); lines_next(&lines);)
        total++;
    struct lines lines = lines_make(file.data, file.size);
    for (size_t i = 0; shown < ERROR_LINES_SHOWN && lines_next(&lines); i++) {
        bool is_warning = lines.length > 6 && memcmp(lines.text, "hone: ", 6) == 0;
        if (only_warnings ? is_warning : total - i <= ERROR_LINES_SHOWN) {
            tell_note(t->request->listener, "the command said: %.*s",
                      (int)MINIMUM(lines.length, 1000), lines.text);
            shown++;
        }
    }
    file_close(&file);
}

#define LOOKS_AT_ITSELF                                                                           \
    "unless the program inspects its own file or code, this is a fault in hone: --max-functions " \
    "finds the function, and --skip leaves it out"

static bool explain_status(const struct tuning *t, enum version version, int status,
                           struct error *err)
{
    char ending[128];
    if (WIFSIGNALED(status))
        snprintf(ending, sizeof ending, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(ending, sizeof ending, "exited with status %d", WEXITSTATUS(status));
    relay_errors(t, false);
    const char *binary = t->request->binary;
    if (t->trials.count == 1)
        return FAIL(err, binary, "give a command that succeeds, with exit status 0",
                    "the training command failed on the original binary: it %s", ending);
    if (version == ORIGINAL)
        return FAIL(
            err, binary, "give a command that can be repeated",
            "the training command succeeded once, but in run %u it %s on the original binary",
            t->trials.count, ending);
    return FAIL(err, binary, LOOKS_AT_ITSELF,
                "the check failed: the command %s on the %s binary, but succeeds on the original",
                ending, version_names[version]);
}

static bool explain_disuse(const struct tuning *t, struct error *err)
{
    if (t->trials.count > 1)
        return FAIL(err, t->request->binary,
                    "give a command that does its work each time, such as `make -B`",
                    "the training command did not run it again in run %u", t->trials.count);
    return FAIL(err, t->request->binary,
                "give a command that starts or loads it; {} in the command stands for it",
                "the training command never ran it");
}

static bool run_once(struct tuning *t, enum version version, const char *step, struct trial *trial,
                     struct error *err)
{
    char label[64];
    uint64_t number = t->trials.count + 1, planned = UNMEASURED_RUNS + 2 * t->request->pairs;
    snprintf(label, sizeof label, "run %" PRIu64 " of %" PRIu64 ": %s", number,
             MAXIMUM(number, planned), step);
    return trial_run(&t->trials, t->binaries[version], t->outputs[version], label, trial, err);
}

/* Fails unless the command succeeds, and uses the binary. */
static bool run_well(struct tuning *t, enum version version, const char *step, struct trial *trial,
                     struct error *err)
{
    if (!run_once(t, version, step, trial, err))
        return false;
    if (trial->status == 0)
        return trial->used_binary || explain_disuse(t, err);
    explain_status(t, version, trial->status, err);
    /* A command that works only once would fail on any binary. */
    struct trial again;
    if (version != ORIGINAL && run_once(t, ORIGINAL, "the original again", &again, err) &&
        again.status != 0)
        explain_status(t, ORIGINAL, again.status, err);
    return false;
}

static bool run_original(struct tuning *t, struct error *err)
{
    uint64_t pairs = t->request->pairs, runs = UNMEASURED_RUNS + 2 * pairs;
    tell_note(t->request->listener,
              "the command will run %" PRIu64 " times: on the original, to train, to check, and "
              "%" PRIu64 " pair%s to measure",
              runs, pairs, plural(pairs));
    if (t->trials.override.filled_part_of_argument)
        tell_note(t->request->listener,
                  "%s within an argument stands for the binary too; --placeholder chooses another "
                  "mark",
                  t->request->placeholder);
    struct trial trial;
    if (!run_well(t, ORIGINAL, "the original", &trial, err))
        return false;
    t->original_seconds = trial.cpu_seconds;
    double seconds = trial.wall_seconds * (double)runs;
    if (seconds > LONG_WAIT_SECONDS && pairs > 0)
        tell_note(t->request->listener,
                  "that will take about %.0f minutes; --runs 0 leaves out the measuring",
                  seconds / 60);
    return link(t->outputs[ORIGINAL], t->first_output) == 0 ||
           FAIL_ERRNO(err, t->first_output, "create it");
}

static bool sample(struct tuning *t, struct error *err)
{
    string_vector *command = &t->trials.override.command, plain = *command;
    *command = sampling_command(t->sampler, t->original_seconds,
                                path_in_folder(t, "profiles/perf", ".data"), plain.items);
    tell_note(t->request->listener, "training on %s from perf", sampler_title(t->sampler));
    bool ok = run_well(t, ORIGINAL, "sampling", &(struct trial){0}, err);
    string_vector_free(command);
    *command = plain;
    return ok;
}

static bool train(struct tuning *t, struct error *err)
{
    if (t->sampler)
        return sample(t, err);
    if (!run_well(t, INSTRUMENTED, "training", &(struct trial){0}, err))
        return false;
    relay_errors(t, true);
    string_vector files = {0};
    bool ok = list_files(t->profiles, &files, err) &&
              (files.count > 0 ||
               FAIL(err, t->request->binary, "give a command that starts or loads it",
                    "the training command opened it, but never ran it: there is no profile"));
    string_vector_free(&files);
    return ok;
}

static bool optimize(struct tuning *t, struct error *err)
{
    tell_progress(t->request->listener, "optimizing");
    const_string_vector profiles = {.items = &t->profiles, .count = 1};
    return optimize_file(t->request->binary, &profiles, t->binaries[TUNED], &t->request->settings,
                         &t->result->optimization, t->request->listener, err);
}

/* What the latest outputs of the two binaries say, beside the original's first. */
struct evidence {
    size_t differing_line; /* of the tuned binary's, if it is like neither of the original's */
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

/* After each run of the tuned binary. */
static bool check_output(struct tuning *t, struct error *err)
{
    struct tuning_result *result = t->result;
    if (result->output == OUTPUT_VARIES || result->output == OUTPUT_IGNORED)
        return true;
    struct evidence evidence;
    for (unsigned opinions = 0; read_evidence(t, &evidence, err); opinions++) {
        if (evidence.original_varies || evidence.differing_line == 0) {
            result->output = evidence.original_varies ? OUTPUT_VARIES
                             : evidence.is_empty      ? OUTPUT_EMPTY
                                                      : OUTPUT_SAME;
            result->steady = evidence.steady;
            return true;
        }
        if (opinions == SECOND_OPINIONS)
            return FAIL(err, t->request->binary,
                        "if that line tells the time taken, add --ignore-output; " LOOKS_AT_ITSELF,
                        "the check failed: the tuned binary's standard output differs from the "
                        "original's at line %zu",
                        evidence.differing_line);
        if (opinions == 0)
            tell_note(t->request->listener,
                      "the output differs; running the original again, up to %d times, to see "
                      "whether its own varies",
                      SECOND_OPINIONS);
        if (!run_well(t, ORIGINAL, "the original again", &(struct trial){0}, err))
            return false;
    }
    return false;
}

static bool check(struct tuning *t, struct error *err)
{
    t->result->output = t->request->ignores_output ? OUTPUT_IGNORED : OUTPUT_SAME;
    return run_well(t, TUNED, "checking", &(struct trial){0}, err) && check_output(t, err);
}

static void record(struct timings *timings, size_t pair, enum version version, double seconds)
{
    const double resolution = 1e-6; /* no time is zero, as ratios are taken */
    (version == TUNED ? timings->tuned : timings->original)[pair] = MAXIMUM(seconds, resolution);
}

/* Each binary goes first in every other pair, which cancels a drift in the machine's speed. */
static bool measure(struct tuning *t, struct error *err)
{
    struct tuning_result *result = t->result;
    size_t pairs = t->request->pairs;
    result->cpu = (struct timings){ALLOCATE(double, pairs), ALLOCATE(double, pairs)};
    result->wall = (struct timings){ALLOCATE(double, pairs), ALLOCATE(double, pairs)};
    for (size_t pair = 0; pair < pairs; pair++) {
        for (size_t turn = 0; turn < 2; turn++) {
            enum version version = turn == pair % 2 ? ORIGINAL : TUNED;
            struct trial trial;
            if (!run_well(t, version, "measuring", &trial, err))
                return false;
            record(&result->cpu, pair, version, trial.cpu_seconds);
            record(&result->wall, pair, version, trial.wall_seconds);
        }
        if (!check_output(t, err))
            return false;
    }
    return true;
}

bool tune(const struct tuning_request *request, struct tuning_result *result, struct error *err)
{
    *result = (struct tuning_result){0};
    struct tuning t = {.request = request, .result = result};
    bool ok =
        prepare(&t, err) && make_overrides(&t, err) && run_original(&t, err) && train(&t, err) &&
        optimize(&t, err) && check(&t, err) && measure(&t, err) &&
        copy_binary(request->binary, request->output, t.binaries[TUNED], request->listener, err);
    result->runs = t.trials.count;
    trials_close(&t.trials);
    if (t.scratch)
        temporary_remove(t.scratch);
    free(t.scratch);
    arena_free(&t.paths);
    return ok;
}

void tuning_result_free(struct tuning_result *result)
{
    optimize_report_free(&result->optimization);
    free(result->cpu.original);
    free(result->cpu.tuned);
    free(result->wall.original);
    free(result->wall.tuned);
}
