/* One merge: its inputs, which are opened a few at a time, its settings and its result. */
#pragma once
#include "base/file.h"
#include "base/listener.h"
#include "merge/kind.h"
#include "merge/training_data.h"

#include <stdatomic.h>

struct merge_input {
    char *path;
    uint64_t weight;     /* at least 1 */
    struct file held;    /* its content, if that has been read already */
    struct error *fault; /* why it was rejected */
    bool is_empty;
};
typedef VECTOR(struct merge_input) merge_input_vector;

/* How LLVM and heap profiles are written. Zero is the default of every field. */
struct llvm_settings {
    uint64_t release, indexed_version, memprof_version;
    bool sparse, full_schema;
};

/* What a merge wrote. Only the member that `format` names is filled. */
struct merge_summary {
    enum { SUM_EDGES, SUM_FDATA, SUM_LLVM } format;
    struct edge_profile edges;
    struct match_report match;
    struct fdata_summary {
        bool has_samples, is_yaml;
        uint64_t lines, unfinished, overflows;
    } fdata;
    struct llvm_merge_summary {
        uint32_t version; /* of the indexed format; 0 for text */
        bool has_heap;
        uint64_t functions, heap_contexts, unfinished, mismatched_records, overflows;
    } llvm;
};

struct merge_job {
    merge_input_vector inputs; /* in the user's order; a kind's `merge` gets at least one */
    const char *output;
    bool as_text;  /* --text */
    bool skip_bad; /* --skip-bad */
    bool may_skip_all;
    const char *skip_flag;        /* the flag that messages suggest for skipping; may be NULL */
    bool for_viewing;             /* the output is only for show or diff */
    const_string_vector binaries; /* --binary */
    struct training_settings training;
    struct llvm_settings llvm;
    const struct listener *listener;
    /* Called once the inputs' kind is known, and may refuse it. May be NULL. */
    bool (*accepts_kind)(const struct profile_kind *kind, const char *path, struct error *err);

    struct merge_summary summary;
    const struct profile_kind *kind;
    merge_input_vector skipped;
    size_t empty_count;
    atomic_bool stopped;
};

/* Adds one file to the sum. If it fails it must have added nothing. */
typedef bool merge_add(void *context, const struct file *file, uint64_t weight, struct error *err);

/* Opens each input in order, calls `add` and closes it. It then calls merge_verdict, so the caller
 * may write the output if this succeeds. */
bool merge_each(struct merge_job *job, merge_add *add, void *context, struct error *err);

/* The steps of merge_each, for a kind that has a loop of its own. Any worker may call merge_open
 * and merge_reject, once for each index. merge_reject returns whether the merge continues without
 * that input. */
bool merge_open(struct merge_job *job, size_t index, struct file *file, struct error *err);
bool merge_reject(struct merge_job *job, size_t index, const struct error *why);
/* Fails with the first rejected input's error, unless such inputs are skipped and some are left. */
bool merge_verdict(struct merge_job *job, struct error *err);

/* Call it after merge_verdict. A running total may be both an input and the output, because the new
 * sum contains it. This allows that if `is_sum` says that the file has the format being written. */
void merge_allow_running_total(const struct merge_job *job,
                               bool (*is_sum)(const uint8_t *data, size_t size));

/* For commands. A path may be a folder. A list has a path or "WEIGHT,PATH" on each line. */
bool merge_job_add(struct merge_job *job, const char *path, uint64_t weight, struct error *err);
bool merge_job_add_all(struct merge_job *job, const const_string_vector *paths,
                       const const_string_vector *weighted, const const_string_vector *lists,
                       struct error *err);

/* Sets `kind`, and moves empty files and those that are no profile out of `inputs`. */
bool merge_job_survey(struct merge_job *job, struct error *err);

/* Calls merge_job_survey unless `kind` is set already, then the kind's `merge`, and warns of the
 * files that were left out. */
bool merge_job_run(struct merge_job *job, struct error *err);
void merge_job_free(struct merge_job *job);
