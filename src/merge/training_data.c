#include "merge/training_data.h"

#include "base/inputs.h"
#include "base/text.h"
#include "elf/sections.h"
#include "merge/fdata_job.h"
#include "merge/recordings.h"
#include "profile/edges/raw.h"
#include "profile/perf/to_edges.h"
#include "rewrite/counts/bolt/import.h"
#include "rewrite/counts/stale/signing.h"

/* Shares of a profile that match. If the mean of the shares by executed instructions and by code is
 * below the first, it is another program's. Below the second, it keeps noticeably less than a new
 * profile would gain. */
static const double LEAST_SHARE = 0.4, FRESH_SHARE = 0.85;

/* The profiles of one build. */
struct build {
    struct edge_sum sum;
    const struct binary *binary; /* NULL if only its signatures are known */
    char *first_path;            /* of its profiles */
    struct file file;            /* these two are an old binary's */
    struct binary opened;
};

struct training {
    const struct binary *binary;
    const struct training_settings *settings;
    const struct listener *listener;
    VECTOR(struct build *) builds; /* the first is the binary's own */
    const_string_vector tuned_paths;
    struct fdata fdata;
    struct match_report match; /* of the YAML profiles that were stale */
    char *event;
};

static struct build *add_build(struct training *t)
{
    VECTOR_PUSH(&t->builds, ALLOCATE(struct build, 1));
    return VECTOR_LAST(&t->builds);
}

static void set_binary(struct build *build, const struct binary *binary)
{
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(&binary->image, identity);
    edge_profile_claim(&build->sum.profile, identity, basename(binary->image.path), NULL,
                       &(struct error){0});
    build->binary = binary;
}

static void build_free(struct build *build)
{
    edge_sum_free(&build->sum);
    binary_close(&build->opened);
    file_close(&build->file);
    free(build->first_path);
    free(build);
}

static bool add_old_binary(struct training *t, const char *path, struct error *err)
{
    struct build *build = add_build(t);
    struct image image;
    if (!file_open(&build->file, path, err) ||
        !image_parse(&image, path, build->file.data, build->file.size, err))
        return false;
    if (image_section(&image, SECTION_ADDRESS_MAP) && !image_section(&image, SECTION_COUNTERS)) {
        VECTOR_PUSH(&t->tuned_paths, path);
        build_free(t->builds.items[--t->builds.count]);
        return true;
    }
    if (!binary_open(&build->opened, path, build->file.data, build->file.size, err))
        return false;
    set_binary(build, &build->opened);
    return true;
}

struct training *training_start(const struct binary *binary,
                                const struct training_settings *settings,
                                const struct listener *listener, struct error *err)
{
    struct training *t = ALLOCATE(struct training, 1);
    *t = (struct training){.binary = binary, .settings = settings, .listener = listener};
    set_binary(add_build(t), binary);
    for (size_t i = 0; i < settings->old_binaries.count; i++) {
        if (!add_old_binary(t, settings->old_binaries.items[i], err)) {
            training_free(t);
            return NULL;
        }
    }
    return t;
}

void training_free(struct training *t)
{
    if (!t)
        return;
    for (size_t i = 0; i < t->builds.count; i++)
        build_free(t->builds.items[i]);
    VECTOR_FREE(&t->builds);
    VECTOR_FREE(&t->tuned_paths);
    fdata_free(&t->fdata);
    free(t->event);
    free(t);
}

static size_t usable_builds(const struct training *t)
{
    return t->settings->allows_stale ? t->builds.count : 1;
}

/* NULL if there is none yet. */
static struct build *find_build(const struct training *t,
                                const uint8_t identity[IMAGE_IDENTITY_SIZE])
{
    for (size_t i = 0; i < usable_builds(t); i++)
        if (!edge_profile_is_of_another(&t->builds.items[i]->sum.profile, identity))
            return t->builds.items[i];
    return NULL;
}

static bool refuse_other_build(const struct training *t, const char *path, const char *name,
                               bool has_signatures, struct error *err)
{
    const char *own = t->binary->image.path;
    if (t->settings->allows_stale)
        return FAIL(err, path,
                    "name that build with --old-binary; profiles from --save-profile and from "
                    "`hone merge --binary` need none",
                    "it is a profile of another binary, %s, and has no signatures to match with %s",
                    name, own);
    return FAIL(err, path,
                has_signatures
                    ? "train again; or, if that is an earlier build of this binary, add --stale"
                    : "train again; or, if that is an earlier build of this binary, add --stale, "
                      "and name it with --old-binary",
                "it is a profile of another binary: of %s, whose code differs from that of %s",
                name, own);
}

/* Takes `part`, and leaves it empty. An entry edge means something else in a profile that lists
 * every edge. */
static void add_profile(struct edge_profile *sum, struct edge_profile *part, uint64_t weight)
{
    struct error same_binary;
    if (sum->edges.count > 0 && part->edges.count > 0 &&
        edge_profile_lists_every_edge(sum) != edge_profile_lists_every_edge(part)) {
        struct edge_profile earlier = *sum;
        *sum = (struct edge_profile){0};
        edge_profile_settle(&earlier);
        edge_profile_drop_implied(&earlier);
        edge_profile_merge(sum, &earlier, 1, NULL, &same_binary);
        edge_profile_free(&earlier);
        edge_profile_settle(part);
        edge_profile_drop_implied(part);
    }
    if (sum->edges.count == 0 && sum->processes == 0 && weight == 1 && part->edges.count > 0 &&
        part->function_index.count == part->functions.count) {
        struct edge_profile empty = *sum;
        *sum = *part;
        *part = empty;
    }
    edge_profile_merge(sum, part, weight, NULL, &same_binary);
    edge_profile_free(part);
}

static void note_path(struct build *build, const char *path)
{
    build->first_path = build->first_path ?: copy_string(path);
}

static bool add_merged(struct training *t, const struct file *file, uint64_t weight,
                       struct error *err)
{
    struct edge_profile part = {0};
    bool ok = edge_profile_read_merged(&part, file->data, file->size, file->path, err);
    struct build *build = find_build(t, part.identity);
    bool has_signatures = part.signatures.functions.count > 0;
    if (ok && !(build && build->binary) && !(has_signatures && t->settings->allows_stale))
        ok = refuse_other_build(t, file->path, part.binary_name, has_signatures, err);
    build = build || !ok ? build : add_build(t);
    if (ok && build->binary)
        signatures_free(&part.signatures);
    if (ok && (ok = edge_sum_finish(&build->sum, err))) {
        note_path(build, file->path);
        add_profile(&build->sum.profile, &part, weight);
    }
    edge_profile_free(&part);
    return ok;
}

/* NULL unless the binary of the raw profile is at hand. A damaged one counts as the first build's.
 */
static struct build *build_of_raw(const struct training *t, const struct file *file)
{
    for (size_t i = 0; i < usable_builds(t); i++)
        if (t->builds.items[i]->binary && !edge_sum_is_foreign(&t->builds.items[i]->sum, file))
            return t->builds.items[i];
    return NULL;
}

static bool add_raw(struct training *t, const struct file *file, uint64_t weight, struct error *err)
{
    struct build *build = build_of_raw(t, file);
    if (!build)
        return refuse_other_build(t, file->path, raw_binary_name(file), false, err);
    note_path(build, file->path);
    return edge_sum_add(&build->sum, file, weight, err);
}

static bool add_recording(struct training *t, const struct file *file, uint64_t weight,
                          struct error *err)
{
    struct perf_profile recording;
    struct edge_profile *parts = ALLOCATE(struct edge_profile, t->builds.count);
    struct perf_options options = {.threads.processes = t->settings->processes,
                                   .with_branches = !t->settings->wants_samples};
    bool ok = perf_profile_read(&recording, file, &options, err);
    for (size_t i = 0; t->settings->ignores_build_ids && i < recording.modules.count; i++)
        recording.modules.items[i].build_id.size = 0;
    if (ok && !t->event)
        t->event = copy_string(recording.events.items[recording.event].name);
    bool is_any_found = false;
    for (size_t i = 0; ok && i < usable_builds(t) && t->builds.items[i]->binary; i++) {
        bool is_found;
        ok = add_recorded_binary(&recording, t->builds.items[i]->binary, &t->tuned_paths, &parts[i],
                                 &is_found, err) &&
             edge_sum_finish(&t->builds.items[i]->sum, err);
        is_any_found |= is_found;
    }
    const struct image *own = &t->binary->image;
    ok = ok && (is_any_found || explain_missing_module(&recording, own, err));
    bool has_samples = false;
    for (size_t i = 0; i < t->builds.count; i++) {
        if (ok && parts[i].edges.count > 0) {
            has_samples = true;
            note_path(t->builds.items[i], file->path);
            add_profile(&t->builds.items[i]->sum.profile, &parts[i], weight);
        }
        edge_profile_free(&parts[i]);
    }
    ok = ok &&
         (has_samples || FAIL(err, file->path, "record a longer run, or sample more often with -F",
                              "none of its samples fell in %s", own->path));
    for (size_t i = 0; ok && i < recording.warnings.count; i++)
        tell_error(t->listener, &recording.warnings.items[i]);
    perf_profile_free(&recording);
    free(parts);
    return ok;
}

static bool check_same_program(const char *path, const char *name, const struct image *image,
                               const struct match_report *match, struct error *err)
{
    double executed = matched_share(&match->executed), code = matched_share(&match->code);
    return (executed + code) / 2 >= LEAST_SHARE ||
           FAIL(err, path, "train again with this binary",
                "it is a profile of another program, %s: only %.0f%% of it matches %s", name,
                100 * executed, image->path);
}

static bool add_preaggregated_text(struct training *t, const struct file *file, uint64_t weight,
                                   struct error *err)
{
    struct build *own = t->builds.items[0];
    struct edge_profile part = {0};
    char *event = NULL;
    bool ok =
        add_preaggregated(file, &own->binary->image, &t->tuned_paths, t->settings->wants_samples,
                          &part, &event, err) &&
        (part.edges.count > 0 ||
         FAIL(err, file->path, "give addresses as the binary has them, without its load address",
              "none of its %s fit %s", t->settings->wants_samples ? "samples" : "records",
              own->binary->image.path)) &&
        edge_sum_finish(&own->sum, err);
    if (ok) {
        note_path(own, file->path);
        add_profile(&own->sum.profile, &part, weight);
    }
    if (ok && !t->event && event)
        t->event = copy_string(event);
    free(event);
    edge_profile_free(&part);
    return ok;
}

static bool judge_yaml(const struct training *t, const char *path, const char *name, size_t changed,
                       const struct match_report *match, struct error *err)
{
    const struct image *image = &t->binary->image;
    if (changed == 0)
        return true;
    if (matched_share(&match->code) < 0.5 && image->symtab.count == 0)
        return FAIL(err, path, "give the binary with its symbols",
                    "it names its functions, and %s has no symbols", image->path);
    if (t->settings->allows_stale)
        return check_same_program(path, name, image, match, err);
    error_set(err, path,
              "if it is of an earlier build, add --stale, or llvm-bolt's --infer-stale-profile",
              "%s of its %s functions, with %.1f%% of its counts, do not fit %s",
              grouped(changed).text, grouped(match->functions).text,
              100 * (1 - matched_share(&match->executed)), image->path);
    if (matched_share(&match->executed) < 0.5)
        return false;
    tell_error(t->listener, err);
    return true;
}

static bool add_yaml(struct training *t, const struct file *file, uint64_t weight,
                     struct error *err)
{
    struct build *own = t->builds.items[0];
    struct yaml_profile yaml = {0};
    struct edge_profile part = {0};
    struct match_report match = {0};
    bool ok = yaml_profile_read(&yaml, file, err), is_stale = t->settings->allows_stale;
    size_t changed = ok ? import_yaml_profile(own->binary, &yaml, is_stale, &part, &match) : 0;
    ok = ok && judge_yaml(t, file->path, yaml.binary_name ?: "", changed, &match, err) &&
         edge_sum_finish(&own->sum, err);
    if (ok && is_stale && changed > 0)
        match_report_add(&t->match, &match, weight);
    if (ok) {
        note_path(own, file->path);
        add_profile(&own->sum.profile, &part, weight);
    }
    edge_profile_free(&part);
    yaml_profile_free(&yaml);
    return ok;
}

bool training_add(struct training *t, const struct file *file, uint64_t weight, struct error *err)
{
    const struct profile_kind *kind = recognise_kind(file, err);
    if (!kind)
        return t->settings->is_preaggregated && file->size > 0 &&
               add_preaggregated_text(t, file, weight, err);
    if (kind == &kind_fdata && looks_like_yaml_profile(file->data, file->size))
        return add_yaml(t, file, weight, err);
    if (kind == &kind_fdata)
        return read_fdata_file(&t->fdata, file, weight, t->listener, err);
    if (kind == &kind_edges)
        return (is_merged_edge_profile(file->data, file->size) ? add_merged : add_raw)(t, file,
                                                                                       weight, err);
    if (kind == &kind_perf)
        return add_recording(t, file, weight, err);
    return FAIL(err, file->path,
                "give the profile of a binary that hone instrumented, fdata or perf.data",
                "it is %s, which says nothing about a binary's branches", kind->title);
}

static bool check_not_mixed(const struct edge_profile *profile, const char *path, struct error *err)
{
    size_t samples = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        samples += profile->edges.items[i].kind == EDGE_SAMPLE;
    return samples == 0 || samples == profile->edges.count ||
           FAIL(err, path, "pass only the branch-count profiles, which are more precise",
                "cannot combine a sampled profile with branch counts");
}

static bool add_stale_build(struct training *t, struct build *build, struct match_report *sum,
                            struct error *err)
{
    const struct binary *binary = t->binary;
    struct edge_profile *old = &build->sum.profile, new = {0};
    edge_profile_settle(old);
    if (old->edges.count == 0)
        return true;
    if (!check_not_mixed(old, build->first_path, err))
        return false;
    if (build->binary)
        sign_profile(build->binary, old);
    if (old->signatures.elf_machine != binary->arch->elf_machine)
        return FAIL(err, build->first_path, "train again with this binary",
                    "it is a profile of %s for another architecture than %s", old->binary_name,
                    binary->arch->name);
    struct match_report match;
    tell_progress(t->listener, "matching %s to %s", build->first_path, binary->image.path);
    transfer_profile(old, binary, t->settings->shuffle_seed, &new, &match);
    bool ok = t->settings->shuffle_seed ||
              check_same_program(build->first_path, old->binary_name, &binary->image, &match, err);
    edge_profile_free(old);
    match_report_add(sum, &match, 1);
    if (ok)
        add_profile(&t->builds.items[0]->sum.profile, &new, 1);
    edge_profile_free(&new);
    return ok;
}

/* fdata does not identify its binary, so it goes to the build that it fits best. */
static bool add_fdata(struct training *t, struct error *err)
{
    struct build *best = t->builds.items[0];
    uint64_t most = 0;
    for (size_t i = 0; usable_builds(t) > 1 && i < t->builds.count; i++) {
        struct build *build = t->builds.items[i];
        uint64_t matched = build->binary ? count_fdata_matches(build->binary, &t->fdata) : 0;
        best = matched > most ? build : best;
        most = MAXIMUM(most, matched);
    }
    note_path(best, t->fdata.heading.path);
    return train_with_fdata(best->binary, &t->fdata, &best->sum.profile, t->listener, err);
}

bool training_finish(struct training *t, struct edge_profile *profile, struct match_report *match,
                     struct error *err)
{
    *match = t->match;
    bool ok = true;
    for (size_t i = 0; ok && i < t->builds.count; i++)
        ok = edge_sum_finish(&t->builds.items[i]->sum, err);
    ok = ok && (!t->fdata.heading.path || add_fdata(t, err));
    const char *path = t->builds.items[0]->first_path;
    for (size_t i = 1; ok && i < t->builds.count; i++) {
        ok = add_stale_build(t, t->builds.items[i], match, err);
        path = path ?: t->builds.items[i]->first_path;
    }
    *profile = t->builds.items[0]->sum.profile;
    t->builds.items[0]->sum.profile = (struct edge_profile){0};
    const char *event = t->event ?: t->fdata.heading.event;
    profile->event = event ? arena_string(&profile->strings, event, strlen(event)) : NULL;
    edge_profile_settle(profile);
    return ok && check_not_mixed(profile, path, err) &&
           (profile->edges.count > 0 ||
            FAIL(err, path, "run the instrumented binary on a real input",
                 "the profile is empty: none of the binary's code ran"));
}

bool is_worn_out(const struct match_report *match)
{
    return match->functions > 0 && matched_share(&match->executed) < FRESH_SHARE;
}

/* A counting copy that finds another binary's profile under its file's name adds its own name to
 * that. Returns NULL unless it did so; the caller frees the path. */
static char *find_own_file(const struct training *t, const char *path)
{
    char *own = format_string("%s.%s", path, basename(t->binary->image.path));
    struct file file = {0};
    bool is_meant = is_regular_file(own) && is_regular_file(path) &&
                    file_open(&file, path, &(struct error){0}) && !build_of_raw(t, &file);
    file_close(&file);
    if (is_meant)
        return own;
    free(own);
    return NULL;
}

/* A folder may hold the raw profiles of other binaries or of earlier builds. Those are skipped. */
static bool add_path(struct training *t, const char *path, size_t *foreign, struct error *err)
{
    string_vector files = {0};
    bool ok = list_profile_files(path, &files, err), is_shared = is_folder(path), is_used = false;
    for (size_t i = 0; ok && i < files.count; i++) {
        struct file file;
        if (!(ok = file_open(&file, files.items[i], err)))
            break;
        bool is_foreign = is_shared && !build_of_raw(t, &file);
        ok = is_foreign || training_add(t, &file, 1, err);
        *foreign += is_foreign;
        is_used |= !is_foreign;
        file_close(&file);
    }
    if (ok && !is_used)
        ok =
            FAIL(err, path,
                 files.count ? "run the instrumented copy of this binary first; or, for an earlier "
                               "build's profiles, add --stale and name it with --old-binary"
                             : "run the instrumented copy of this binary first",
                 "%s",
                 files.count ? "the folder holds only profiles of another binary"
                             : "the folder is empty: it holds no profile");
    string_vector_free(&files);
    return ok;
}

bool read_training_data(const struct binary *binary, const const_string_vector *paths,
                        const struct training_settings *settings, struct edge_profile *profile,
                        struct match_report *match, const struct listener *listener,
                        struct error *err)
{
    struct training *t = training_start(binary, settings, listener, err);
    bool ok = t != NULL;
    size_t foreign = 0;
    for (size_t i = 0; ok && i < paths->count; i++) {
        char *own = find_own_file(t, paths->items[i]);
        ok = add_path(t, own ?: paths->items[i], &foreign, err);
        free(own);
    }
    ok = ok && training_finish(t, profile, match, err);
    training_free(t);
    if (ok && foreign)
        tell_note(listener, "passed over %zu profile%s of another binary", foreign,
                  plural(foreign));
    return ok;
}

/* A counted profile lists its functions already, and only those that had counters. */
static void name_functions(const struct binary *binary, struct edge_profile *profile)
{
    uint32_t *ranks = rank_local_names(binary);
    bool *is_listed = ALLOCATE(bool, binary->fragments.count);
    for (uint32_t i = 0; i < profile->functions.count; i++)
        table_intern(&profile->function_index, profile->functions.items[i].address, i);
    for (size_t i = 0; i < 2 * profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i / 2];
        uint32_t index = fragment_at(binary, i % 2 ? edge->to : edge->from);
        if (index == NO_INDEX || is_listed[index])
            continue;
        const struct fragment *fragment = &binary->fragments.items[index];
        is_listed[index] = true;
        edge_profile_add_function(
            profile, (struct profiled_function){fragment->address, fragment->size,
                                                fragment->name ?: "", ranks[index], 0});
    }
    edge_profile_sort(profile);
    free(is_listed);
    free(ranks);
}

void describe_binary(const struct binary *binary, struct edge_profile *profile)
{
    if (!edge_profile_lists_every_edge(profile))
        name_functions(binary, profile);
    sign_profile(binary, profile);
}

void protect_profiles(const const_string_vector *paths)
{
    string_vector files = {0};
    for (size_t i = 0; i < paths->count; i++)
        list_files(paths->items[i], &files, &(struct error){0});
    for (size_t i = 0; i < files.count; i++)
        inputs_add(files.items[i]);
    string_vector_free(&files);
}
