/* A merge of LLVM and heap profiles, as `hone merge` and `hone profdata merge` both run it. */
#pragma once
#include "merge/merge_job.h"
#include "profile/llvm/merge.h"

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

/* Both report their warnings to the merge job's listener. */
bool llvm_job_sum(struct llvm_job *job, struct error *err);
bool llvm_job_write(struct llvm_job *job, struct error *err);

/* Reads and symbolizes one raw heap profile. The caller frees both results, even after a failure.
 */
bool load_heap_capture(const struct file *file, const const_string_vector *binaries,
                       enum heap_purpose purpose, struct heap_capture *capture,
                       struct heap_profile *profile, const struct listener *listener,
                       struct error *err);
