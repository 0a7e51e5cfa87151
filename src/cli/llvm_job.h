/* A merge of LLVM and heap profiles, as `hone merge` and `hone profdata merge` both run it. */
#pragma once
#include "cli/merge_job.h"
#include "profile/llvm/merge.h"

/* Zero means the default. */
struct llvm_settings {
    uint64_t release, indexed_version, memprof_version;
    bool sparse, full_schema;
};

/* The options that fill `llvm_settings`. */
extern const struct option llvm_merge_options[];
extern struct llvm_settings llvm_settings;

struct llvm_job {
    struct merge_job *job;
    struct llvm_merge_options options; /* the caller sets the rules, and llvm_job_sum the rest */
    struct llvm_merge_result result;   /* the caller frees its profile */
    uint32_t written_version;          /* 0 for text */

    struct {
        uint64_t count;
        char *example;
    } conflicts[LLVM_CONFLICT_KINDS];
};

/* Both warn of what the user should know. */
bool llvm_job_sum(struct llvm_job *job, struct error *err);
bool llvm_job_write(struct llvm_job *job, struct error *err);

void warn_of_heap_doubts(struct heap_doubts doubts);

/* All of `hone merge`, for both kinds. */
bool llvm_merge_hook(struct merge_job *merge_job, struct error *err);
