/* What the fuzzers of LLVM's three formats share. A file that reads must also merge with itself,
 * print, and be written as an indexed file that reads again. */
#pragma once
#include "base/parallel.h"
#include "fuzz.h"
#include "heap_views.h"
#include "profile/heap/section.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/load.h"
#include "profile/llvm/merge.h"
#include "profile/llvm/text.h"
#include "report/heap/report.h"
#include "report/llvm_counts.h"
#include "report/profdata.h"

#include <assert.h>

static inline bool open_copy(void *original, size_t input, struct file *file, struct error *err)
{
    (void)input, (void)err;
    *file = *(const struct file *)original;
    file->data = memcpy(allocate(file->size, 1), file->data, file->size);
    return true;
}

static inline bool skip_input(void *context, size_t input, const struct error *why)
{
    (void)context, (void)input;
    assert(*why->cause);
    return true;
}

static inline void ignore_conflict(void *context, const char *path, const char *function,
                                   enum llvm_conflict conflict)
{
    (void)context, (void)path, (void)function, (void)conflict;
}

static inline void check_round_trip(const struct llvm_profile *profile, size_t choice)
{
    struct llvm_indexed_options options = {
        .version = LLVM_WITH_VTABLES + (uint32_t)(choice % 3),
        .memprof_version = MEMPROF_OLDEST_WRITTEN + (uint32_t)(choice / 3 % 3),
        .with_trailer = true,
    };
    struct buffer out = {0};
    struct llvm_profile again = {0};
    struct error err;
    llvm_write_indexed(profile, &options, &out);
    bool ok = llvm_read_indexed(&(struct file){"", out.data, .size = out.size}, &again, &err);
    assert(ok && again.functions.count == profile->functions.count &&
           again.heap.sites.count == profile->heap.sites.count);
    llvm_profile_free(&again);
    buffer_free(&out);
}

static inline void print_reports(struct llvm_profile *listed, const struct llvm_profile *sum)
{
    struct buffer out = {0};
    struct profdata_show show = {.release = 19,
                                 .all_functions = true,
                                 .topn = 3,
                                 .value_sites = {true, true, true},
                                 .traces = true};
    struct heap_report report = {
        3, 3, HEAP_TOTAL_SIZE, HEAP_DEFAULT_LIMITS, &out, .is_brief = true};
    profdata_show(listed, &show, &out);
    profdata_overlap(listed, sum, &(struct profdata_overlap){.base_path = "", .test_path = ""},
                     &out);
    report_llvm_counts(sum, 3, &out, NULL);
    report_heap_contexts(&sum->heap, &report);
    report_heap_difference(&listed->heap, &sum->heap, &report);
    if (listed->heap.full)
        view_heap(listed->heap.full);
    llvm_write_text(sum, &out);
    buffer_free(&out);
}

static inline void fuzz_llvm_profile(enum llvm_format format, const uint8_t *data, size_t size)
{
    if (llvm_format_of(data, size) != format)
        return;
    parallel_set_workers(1);
    struct file file = {"input", data, .size = size};
    struct llvm_profile listed = {0};
    struct error err;
    /* A merge takes another path through raw files, and must refuse the same ones safely. */
    if (llvm_read(&file, NULL, &listed, &err) || format == LLVM_RAW) {
        const struct llvm_input inputs[] = {{"", 1}, {"", 1 + size % 2 * 1000}};
        struct llvm_merge_options options = {
            inputs,           COUNT_OF(inputs), open_copy, skip_input, {ignore_conflict, &file},
            .trace_count = 2, .trace_length = 9};
        struct llvm_merge_result result;
        if (llvm_merge(&options, &result, &err) &&
            (result.profile.functions.count || result.profile.heap.fields)) {
            check_round_trip(&result.profile, size);
            print_reports(&listed, &result.profile);
        }
        llvm_profile_free(&result.profile);
    }
    llvm_profile_free(&listed);
}
