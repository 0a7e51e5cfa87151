#include "merge/merge_job.h"

#include "base/inputs.h"
#include "base/lines.h"
#include "base/path.h"
#include "base/text.h"
#include "merge/edges_job.h"

#include <errno.h>
#include <stdio.h>

/* This many small files stay in memory after the survey, so that they are read only once. */
enum { SMALL_FILES_HELD = 128 };

bool merge_job_add(struct merge_job *job, const char *path, uint64_t weight, struct error *err)
{
    string_vector paths = {0};
    bool ok = list_profile_files(path, &paths, err);
    for (size_t i = 0; i < paths.count; i++)
        VECTOR_PUSH(&job->inputs, (struct merge_input){.path = paths.items[i], .weight = weight});
    VECTOR_FREE(&paths);
    return ok;
}

static bool starts_with_weight(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && text[digits] == ',';
}

static bool add_weighted(struct merge_job *job, const char *weight_and_path, struct error *err)
{
    char *comma;
    errno = 0;
    uint64_t weight = strtoull(weight_and_path, &comma, 10);
    if (!starts_with_weight(weight_and_path) || weight == 0 || errno)
        return FAIL(err, weight_and_path, "write WEIGHT,FILE, as in 3,app.profraw",
                    "input weight must be a positive integer");
    return merge_job_add(job, comma + 1, weight, err);
}

static bool add_list(struct merge_job *job, const char *list_path, struct error *err)
{
    struct file list;
    if (!file_open(&list, list_path, err))
        return false;
    bool ok = true;
    for (struct lines line = lines_make(list.data, list.size); ok && lines_next(&line);) {
        if (memchr(line.text, 0, line.length)) {
            ok = FAIL(err, list_path, "list one path on each line", "line %zu is not text",
                      line.number);
            break;
        }
        while (strchr(" \t", line.text[line.length - 1]))
            line.length--;
        char *copy = memcpy(allocate(line.length + 1, 1), line.text, line.length);
        const char *entry = copy + strspn(copy, " \t");
        if (starts_with_weight(entry))
            ok = add_weighted(job, entry, err);
        else if (*entry != '#')
            ok = merge_job_add(job, entry, 1, err);
        free(copy);
    }
    file_close(&list);
    return ok;
}

bool merge_job_add_all(struct merge_job *job, const const_string_vector *paths,
                       const const_string_vector *weighted, const const_string_vector *lists,
                       struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = merge_job_add(job, paths->items[i], 1, err);
    for (size_t i = 0; ok && i < weighted->count; i++)
        ok = add_weighted(job, weighted->items[i], err);
    for (size_t i = 0; ok && i < lists->count; i++)
        ok = add_list(job, lists->items[i], err);
    return ok;
}

bool merge_open(struct merge_job *job, size_t index, struct file *file, struct error *err)
{
    struct merge_input *input = &job->inputs.items[index];
    if (!input->held.path)
        return file_open(file, input->path, err);
    *file = input->held;
    input->held = (struct file){0};
    return true;
}

bool merge_reject(struct merge_job *job, size_t index, const struct error *why)
{
    job->inputs.items[index].fault = memcpy(ALLOCATE(struct error, 1), why, sizeof *why);
    if (!job->skip_bad)
        job->stopped = true;
    return job->skip_bad;
}

bool merge_verdict(struct merge_job *job, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->inputs.count; i++) {
        struct merge_input input = job->inputs.items[i];
        if (input.fault)
            VECTOR_PUSH(&job->skipped, input);
        else
            job->inputs.items[kept++] = input;
    }
    job->inputs.count = kept;
    if (job->stopped) {
        *err = *job->skipped.items[0].fault;
        size_t used = strlen(err->remedy);
        if (kept > 0 && job->skip_flag)
            snprintf(err->remedy + used, sizeof err->remedy - used,
                     "%sleave such files out with %s", used ? "; or " : "", job->skip_flag);
        return false;
    }
    if (kept > 0 || job->may_skip_all)
        return true;
    return FAIL(err, NULL, "check that the profiled program ran, and where it writes its profile",
                "there is no profile to merge: %s",
                job->skipped.count ? "none of the inputs can be read"
                : job->empty_count ? "every input is empty"
                                   : "the inputs hold no files");
}

void merge_allow_running_total(const struct merge_job *job,
                               bool (*is_sum)(const uint8_t *data, size_t size))
{
    if (!is_protected_input(job->output))
        return;
    bool was_added = false;
    for (size_t i = 0; i < job->inputs.count && !was_added; i++)
        was_added = is_same_file(job->inputs.items[i].path, job->output);
    struct file old;
    if (!was_added || !file_open(&old, job->output, &(struct error){0}))
        return;
    if (is_sum(old.data, old.size))
        inputs_release(job->output);
    file_close(&old);
}

bool merge_each(struct merge_job *job, merge_add *add, void *context, struct error *err)
{
    for (size_t i = 0; i < job->inputs.count && !job->stopped; i++) {
        tell_progress(job->listener, "merging %zu of %zu", i + 1, job->inputs.count);
        struct file file;
        struct error why;
        bool opened = merge_open(job, i, &file, &why);
        if (!opened || !add(context, &file, job->inputs.items[i].weight, &why))
            merge_reject(job, i, &why);
        if (opened)
            file_close(&file);
    }
    return merge_verdict(job, err);
}

/* Returns the input's kind, or NULL if it is empty or rejected. */
static const struct profile_kind *survey_input(struct merge_job *job, size_t index)
{
    struct merge_input *input = &job->inputs.items[index];
    struct file file;
    struct error why;
    if (!file_open(&file, input->path, &why)) {
        merge_reject(job, index, &why);
        return NULL;
    }
    const struct profile_kind *kind = recognise_kind(&file, &why);
    input->is_empty = file.size == 0;
    if (!kind && !input->is_empty)
        merge_reject(job, index, &why);
    if (kind && (file.is_stream || (!file.mapped && index < SMALL_FILES_HELD)))
        input->held = file;
    else
        file_close(&file);
    return kind;
}

static void drop_empty_inputs(struct merge_job *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->inputs.count; i++)
        if (job->inputs.items[i].is_empty)
            free(job->inputs.items[i].path);
        else
            job->inputs.items[kept++] = job->inputs.items[i];
    job->empty_count = job->inputs.count - kept;
    job->inputs.count = kept;
}

/* For one binary, recordings may join a sum of earlier ones. */
static const struct profile_kind *kind_for_both(const struct merge_job *job,
                                                const struct profile_kind *a,
                                                const struct profile_kind *b)
{
    bool has_edges = a == &kind_edges || b == &kind_edges,
         has_perf = a == &kind_perf || b == &kind_perf;
    return job->binaries.count == 1 && has_edges && has_perf ? &kind_perf : common_kind(a, b);
}

bool merge_job_survey(struct merge_job *job, struct error *err)
{
    const char *example = NULL;
    for (size_t i = 0; i < job->inputs.count && !job->stopped; i++) {
        const struct profile_kind *kind = survey_input(job, i);
        if (!kind)
            continue;
        const struct profile_kind *both = job->kind ? kind_for_both(job, job->kind, kind) : kind;
        if (!both)
            return FAIL(err, job->inputs.items[i].path, "merge each kind by itself",
                        "it is %s, but %s is %s", kind->title, example, job->kind->title);
        if (both != job->kind)
            example = job->inputs.items[i].path;
        job->kind = both;
    }
    if (!job->kind || !job->kind->refuses_empty_files)
        drop_empty_inputs(job);
    return merge_verdict(job, err);
}

bool merge_job_run(struct merge_job *job, struct error *err)
{
    bool ok =
        (job->kind ? merge_verdict(job, err) : merge_job_survey(job, err)) && job->kind &&
        (!job->accepts_kind || job->accepts_kind(job->kind, job->inputs.items[0].path, err)) &&
        (job->training.allows_stale ? merge_for_binary : job->kind->merge)(job, err);
    for (size_t i = 0; i < job->skipped.count && job->skip_bad; i++)
        tell_warning(job->listener, "skipped %s: %s", job->skipped.items[i].path,
                     job->skipped.items[i].fault->cause);
    if (ok && job->empty_count)
        tell_note(job->listener, "passed over %s empty file%s", grouped(job->empty_count).text,
                  plural(job->empty_count));
    return ok;
}

static void free_inputs(merge_input_vector *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        file_close(&inputs->items[i].held);
        free(inputs->items[i].path);
        free(inputs->items[i].fault);
    }
    VECTOR_FREE(inputs);
}

void merge_job_free(struct merge_job *job)
{
    free_inputs(&job->inputs);
    free_inputs(&job->skipped);
    edge_profile_free(&job->summary.edges);
}
