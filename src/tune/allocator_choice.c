/* Tries the allocators on the command, and keeps the fastest.
 *
 * Each program is optimized once more, to look for its allocator behind a link in the scratch
 * folder. The link leads first to the probe, and then to each candidate in turn. */
#include "tune/steps.h"

#include "alloc/probe/report.h"
#include "base/output.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* With fewer, the interval is too wide to show most gains. */
enum { LEAST_ROUNDS = 6 };
/* A smaller gain is not worth a change of allocator, even if it is certain. */
static const double LEAST_SPEED_UP = 1.01;
/* If the best candidate seems this much faster but the noise could explain it, the rounds double.
 */
static const double PROMISING_SPEED_UP = 1.04;

struct contest {
    struct tuning *t;
    struct allocator_choice *choice;
    struct {
        VECTOR(double) cpu_seconds, metric, peak_bytes;
    } runs[ALLOCATOR_COUNT];
};

#define FOR_EACH_TARGET(name, t)                      \
    for (struct target * (name) = (t)->targets.items; \
         (name) < (t)->targets.items + (t)->targets.count; (name)++)

static bool may_change_allocator(const struct target *target)
{
    return target->allocator_link && !target->hazards.for_any;
}

/* A program that cannot have mimalloc still gets the candidate's huge pages. */
static enum allocator allocator_for(const struct target *target, enum allocator candidate)
{
    if (!may_change_allocator(target))
        return ALLOCATOR_GLIBC;
    if (!target->hazards.for_mimalloc)
        return candidate;
    return candidate == ALLOCATOR_MIMALLOC_HUGE ? ALLOCATOR_GLIBC_HUGE
           : candidate == ALLOCATOR_MIMALLOC    ? ALLOCATOR_GLIBC
                                                : candidate;
}

static bool optimize_for_allocator(struct tuning *t, const struct target *target,
                                   const char *search_path, const char *output,
                                   struct optimize_report *report, struct error *err)
{
    struct rewrite_settings settings = t->settings;
    settings.allocator_path = search_path;
    const char *profile = target->profile;
    struct profile_request profiles = {.paths = {.items = &profile, .count = 1}};
    return optimize_file(target->path, &profiles, output, &settings, report, NULL, err);
}

/* `name` is an allocator's, or the probe's. Each program has copies of its own, which a server that
 * changes its user can read. */
static bool point_link_at(struct tuning *t, struct target *target, const char *name,
                          struct error *err)
{
    char *folder = format_string("%s.%s", target->allocator_link, name), *source = NULL;
    bool ok = is_folder(folder) ||
              ((source = find_allocator_folder(t->request->libraries, target->path, name, err)) &&
               copy_allocator_folder(source, folder, err));
    unlink(target->allocator_link);
    ok = ok && (symlink(folder, target->allocator_link) == 0 ||
                FAIL_ERRNO(err, target->allocator_link, "create it"));
    target->versions[TUNED] = target->with_allocator;
    free(source);
    free(folder);
    return ok;
}

static bool use_candidate(struct tuning *t, enum allocator candidate, struct error *err)
{
    FOR_EACH_TARGET(target, t)
    {
        target->allocator = allocator_for(target, candidate);
        target->versions[TUNED] = target->without_allocator;
        if (target->allocator != ALLOCATOR_GLIBC &&
            !point_link_at(t, target, ALLOCATOR_NAMES[target->allocator], err))
            return false;
    }
    return true;
}

static char *report_path_of(const struct target *target)
{
    return format_string("%s/" PROBE_REPORT, target->allocator_link);
}

static bool prepare_program(struct tuning *t, struct target *target, size_t number,
                            struct error *err)
{
    target->allocator_link = scratch_path(t, "%zu.allocator", number);
    target->with_allocator = scratch_path(t, "%zu.with-allocator", number);
    struct optimize_report report;
    struct error why;
    bool is_made = optimize_for_allocator(t, target, target->allocator_link, target->with_allocator,
                                          &report, &why);
    optimize_report_free(&report);
    if (!is_made && is_in_scratch(t, why.file)) {
        *err = why;
        return false;
    }
    if (!is_made) {
        note_hazard(&target->hazards.for_any, "%s", why.cause);
        return true;
    }
    char *path = report_path_of(target);
    bool ok = point_link_at(t, target, "probe", err) && write_whole_file(path, "", 0, err) &&
              (chmod(path, 0622) == 0 || FAIL_ERRNO(err, path, "set its mode"));
    free(path);
    return ok;
}

static bool run_probe(struct tuning *t, struct error *err)
{
    t->allocator_runs++;
    enum outcome outcome = run_version(t, &(struct run){TUNED, .step = "looking for hazards"}, err);
    FOR_EACH_TARGET(target, t)
    {
        if (!may_change_allocator(target))
            continue;
        char *path = report_path_of(target);
        find_hazards_in_report(path, &target->hazards);
        free(path);
        if (outcome == RUN_FAULTY)
            note_hazard(&target->hazards.for_any,
                        "the command fails when its programs load one more library");
    }
    return outcome != RUN_FAILED;
}

static void add_hazard(struct allocator_choice *choice, const char *program, const char *reason,
                       bool spares_glibc)
{
    VECTOR_PUSH(&choice->hazards,
                (struct allocator_hazard){copy_string(program), copy_string(reason), spares_glibc});
}

static bool find_hazards(struct tuning *t, struct allocator_choice *choice, struct error *err)
{
    bool has_program = false, has_probe = false;
    FOR_EACH_TARGET(target, t)
    {
        target->without_allocator = target->versions[TUNED];
        if (!find_hazards_of_program(target->path, &target->hazards))
            continue;
        has_program = true;
        if (!target->hazards.for_any &&
            !prepare_program(t, target, (size_t)(target - t->targets.items), err))
            return false;
        has_probe |= may_change_allocator(target);
    }
    if (has_probe && !run_probe(t, err))
        return false;
    FOR_EACH_TARGET(target, t)
    {
        const struct hazards *hazards = &target->hazards;
        if (hazards->for_any || hazards->for_mimalloc)
            add_hazard(choice, target->path, hazards->for_any ?: hazards->for_mimalloc,
                       !hazards->for_any);
        else if (!has_program)
            add_hazard(choice, target->path,
                       "it is a library, and only a program has an allocator; tune the program too",
                       false);
    }
    return true;
}

static bool is_running(const struct contest *contest, enum allocator candidate)
{
    enum candidate_status status = contest->choice->candidates[candidate].status;
    return status == CANDIDATE_MEASURED || status == CANDIDATE_TOO_LARGE;
}

static unsigned count_running(const struct contest *contest)
{
    unsigned count = 0;
    for (enum allocator candidate = 0; candidate < ALLOCATOR_COUNT; candidate++)
        count += is_running(contest, candidate);
    return count;
}

static void rule_out_unsafe_candidates(struct contest *contest)
{
    for (enum allocator candidate = ALLOCATOR_GLIBC + 1; candidate < ALLOCATOR_COUNT; candidate++) {
        bool is_used = false;
        FOR_EACH_TARGET(target, contest->t)
        is_used |= allocator_for(target, candidate) == candidate;
        contest->choice->candidates[candidate].status =
            is_used ? CANDIDATE_MEASURED : CANDIDATE_UNSAFE;
    }
}

static bool run_candidate(struct contest *contest, enum allocator candidate, struct error *err)
{
    const double resolution = 1e-6; /* no time may be zero, because ratios are taken */
    struct tuning *t = contest->t;
    char step[32];
    snprintf(step, sizeof step, "trying %s", ALLOCATOR_NAMES[candidate]);
    struct run run = {TUNED, .step = step};
    if (!use_candidate(t, candidate, err))
        return false;
    enum outcome outcome = run_and_check(t, &run, err);
    if (outcome == RUN_FAULTY && candidate != ALLOCATOR_GLIBC) {
        tell_warning(t->listener, "leaving out %s: %s", ALLOCATOR_NAMES[candidate], err->cause);
        contest->choice->candidates[candidate] =
            (struct allocator_candidate){CANDIDATE_FAILED, .failure = copy_string(err->cause)};
        return true;
    }
    VECTOR_PUSH(&contest->runs[candidate].cpu_seconds, fmax(run.trial.cpu_seconds, resolution));
    VECTOR_PUSH(&contest->runs[candidate].metric, run.metric);
    VECTOR_PUSH(&contest->runs[candidate].peak_bytes, (double)run.trial.peak_bytes);
    return outcome == RUN_PASSED;
}

/* Each round starts with the next candidate, which cancels a drift in the machine's speed. */
static bool run_rounds(struct contest *contest, size_t count, struct error *err)
{
    struct allocator_choice *choice = contest->choice;
    contest->t->allocator_runs += count * count_running(contest);
    tell_note(contest->t->listener, "the command will run %zu more times to compare %u allocators",
              count * count_running(contest), count_running(contest));
    for (size_t i = 0; i < count && count_running(contest) > 1; i++, choice->rounds++) {
        for (size_t turn = 0; turn < ALLOCATOR_COUNT; turn++) {
            enum allocator candidate = (choice->rounds + turn) % ALLOCATOR_COUNT;
            if (is_running(contest, candidate) && !run_candidate(contest, candidate, err))
                return false;
        }
    }
    return true;
}

static void summarize(struct contest *contest)
{
    const struct tuning_request *request = contest->t->request;
    struct allocator_candidate *candidates = contest->choice->candidates;
    size_t rounds = contest->choice->rounds;
    for (enum allocator i = 0; i < ALLOCATOR_COUNT; i++) {
        if (!is_running(contest, i))
            continue;
        struct series series = {contest->runs[ALLOCATOR_GLIBC].cpu_seconds.items,
                                contest->runs[i].cpu_seconds.items, rounds, false};
        if (request->metric)
            series = (struct series){contest->runs[ALLOCATOR_GLIBC].metric.items,
                                     contest->runs[i].metric.items, rounds,
                                     request->metric->higher_is_better};
        candidates[i].speed_up = speed_up(&series);
        candidates[i].cpu_seconds = median(contest->runs[i].cpu_seconds.items, rounds);
        candidates[i].metric = median(contest->runs[i].metric.items, rounds);
        candidates[i].peak_bytes = median(contest->runs[i].peak_bytes.items, rounds);
        double limit =
            candidates[ALLOCATOR_GLIBC].peak_bytes * (1 + request->most_memory_percent / 100);
        candidates[i].status =
            candidates[i].peak_bytes > limit ? CANDIDATE_TOO_LARGE : CANDIDATE_MEASURED;
    }
}

/* The fastest whose estimate reaches `least`, and whose whole interval is above `least_low`. */
static enum allocator find_fastest(const struct allocator_choice *choice, double least,
                                   double least_low)
{
    enum allocator best = ALLOCATOR_GLIBC;
    for (enum allocator i = ALLOCATOR_GLIBC + 1; i < ALLOCATOR_COUNT; i++) {
        const struct allocator_candidate *candidate = &choice->candidates[i];
        if (candidate->status == CANDIDATE_MEASURED && candidate->speed_up.ratio >= least &&
            candidate->speed_up.low > least_low) {
            best = i;
            least = candidate->speed_up.ratio;
        }
    }
    return best;
}

static bool compare_candidates(struct contest *contest, struct error *err)
{
    struct allocator_choice *choice = contest->choice;
    size_t rounds = MAXIMUM(contest->t->request->pairs, LEAST_ROUNDS);
    /* A child's peak memory starts from what hone has when it forks. */
    malloc_trim(0);
    for (unsigned attempt = 0; attempt < 2; attempt++) {
        if (!run_rounds(contest, rounds, err))
            return false;
        summarize(contest);
        choice->chosen = find_fastest(choice, LEAST_SPEED_UP, 1);
        enum allocator promising = find_fastest(choice, PROMISING_SPEED_UP, 0);
        if (promising == ALLOCATOR_GLIBC || promising == choice->chosen)
            break;
    }
    return true;
}

bool choose_allocator(struct tuning *t, struct error *err)
{
    struct contest contest = {.t = t, .choice = &t->result->allocator};
    contest.choice->was_asked_for = true;
    if (!find_hazards(t, contest.choice, err))
        return false;
    rule_out_unsafe_candidates(&contest);
    bool ok = (count_running(&contest) == 1 || compare_candidates(&contest, err)) &&
              use_candidate(t, contest.choice->chosen, err);
    for (enum allocator i = 0; i < ALLOCATOR_COUNT; i++) {
        VECTOR_FREE(&contest.runs[i].cpu_seconds);
        VECTOR_FREE(&contest.runs[i].metric);
        VECTOR_FREE(&contest.runs[i].peak_bytes);
    }
    return ok;
}

bool check_allocator_folders(struct tuning *t, struct error *err)
{
    const struct tuning_request *request = t->request;
    if (!request->tries_allocators)
        return true;
    const char *odd = !fits_in_search_path(t->folder) ? t->scratch
                      : !request->writes_bundle && !fits_in_search_path(request->libraries)
                          ? request->libraries
                          : NULL;
    return !odd || FAIL(err, odd,
                        odd == t->scratch ? "set TMPDIR to another folder"
                                          : "install hone in another folder",
                        "a program can look for its allocator only under an absolute path "
                        "without ':' or '$'");
}

bool fix_allocator_paths(struct tuning *t, struct error *err)
{
    FOR_EACH_TARGET(target, t)
    {
        if (target->allocator == ALLOCATOR_GLIBC)
            continue;
        target->allocator_path =
            t->request->writes_bundle
                ? bundle_search_path(target->path, target->allocator)
                : find_allocator_folder(t->request->libraries, target->path,
                                        ALLOCATOR_NAMES[target->allocator], err);
        optimize_report_free(&target->report);
        if (!target->allocator_path ||
            !optimize_for_allocator(t, target, target->allocator_path, target->versions[TUNED],
                                    &target->report, err))
            return false;
    }
    return true;
}

void allocator_choice_free(struct allocator_choice *choice)
{
    for (size_t i = 0; i < choice->hazards.count; i++) {
        free(choice->hazards.items[i].program);
        free(choice->hazards.items[i].reason);
    }
    VECTOR_FREE(&choice->hazards);
    for (enum allocator i = 0; i < ALLOCATOR_COUNT; i++)
        free(choice->candidates[i].failure);
}
