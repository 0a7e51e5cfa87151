/* One merge, as a kind's hook sees it: files of that kind, to be opened a few at a time. */
#pragma once
#include "base/file.h"
#include "cli/options.h"
#include "report/json.h"

#include <stdatomic.h>

struct merge_input {
    char *path;
    uint64_t weight;     /* at least 1 */
    struct file held;    /* its content, if that has been read already */
    struct error *fault; /* why it was rejected */
    bool is_empty;
};
typedef VECTOR(struct merge_input) merge_input_vector;

struct merge_job {
    merge_input_vector inputs; /* in the user's order; never empty in a hook */
    const char *output;
    bool as_text;  /* --text */
    bool skip_bad; /* --skip-bad */
    bool may_skip_all;
    const char *skip_flag;    /* what sets `skip_bad`, for a remedy; may be NULL */
    bool for_viewing;         /* the output is only for show or diff */
    argument_vector binaries; /* --binary */

    /* The hook adds its figures to `json` if that is set, else lines to `text`. */
    struct buffer *text;
    struct json *json;

    const struct profile_kind *kind;
    merge_input_vector skipped;
    size_t empty_count;
    atomic_bool stopped;
};

/* Adds one file to the sum. If it fails it must have added nothing. */
typedef bool merge_add(void *context, const struct file *file, uint64_t weight, unsigned worker,
                       struct error *err);

/* Opens each input, calls `add` and closes it: in order with `worker` 0, or on all workers at once.
 * Ends with merge_verdict, so the hook writes its output if this succeeds. */
bool merge_each(struct merge_job *job, merge_add *add, void *context, struct error *err);
bool merge_each_in_parallel(struct merge_job *job, merge_add *add, void *context,
                            struct error *err);

/* The steps of merge_each, for a hook with a loop of its own. The first two may be called from any
 * worker, once for an index. merge_reject says whether the merge goes on without that input. */
bool merge_open(struct merge_job *job, size_t index, struct file *file, struct error *err);
bool merge_reject(struct merge_job *job, size_t index, const struct error *why);
/* Fails with the first rejected input's error, unless such inputs are skipped and some are left. */
bool merge_verdict(struct merge_job *job, struct error *err);

/* For commands. A path may be a folder. A list has a path or "WEIGHT,PATH" on each line. */
bool merge_job_add(struct merge_job *job, const char *path, uint64_t weight, struct error *err);
bool merge_job_add_all(struct merge_job *job, const argument_vector *paths,
                       const argument_vector *weighted, const argument_vector *lists,
                       struct error *err);

/* Sets `kind`, and moves empty files and those that are no profile out of `inputs`. */
bool merge_job_survey(struct merge_job *job, struct error *err);

/* Surveys, unless `kind` is set already, runs the kind's hook, and warns of what was left out. */
bool merge_job_run(struct merge_job *job, struct error *err);
void merge_job_free(struct merge_job *job);
