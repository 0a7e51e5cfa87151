#include "cli/llvm_job.h"

#include "base/output.h"
#include "cli/console.h"
#include "profile/heap/section.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/text.h"
#include "report/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { OLDEST_RELEASE = 12, RELEASE_WITH_MEMPROF_SUMMARY = 21 };

struct llvm_settings llvm_settings;

const struct option llvm_merge_options[] = {
    {"clang", 0, "RELEASE", "LLVM: write the indexed version of this clang, such as 19",
     .number = &llvm_settings.release, .limit = 99},
    {"indexed-version", 0, "N", "LLVM: write this indexed version, from 7 to 14",
     .number = &llvm_settings.indexed_version, .limit = LLVM_NEWEST_INDEXED},
    {"sparse", .help = "LLVM: leave out functions that never ran", .flag = &llvm_settings.sparse},
    {"memprof-version", 0, "N", "heap: write this MemProf section, from 2 to 4 (default: 3)",
     .number = &llvm_settings.memprof_version, .limit = MEMPROF_NEWEST},
    {"memprof-full-schema", .help = "heap: write every field, not only those that clang reads",
     .flag = &llvm_settings.full_schema},
    {0},
};

static const struct {
    const char *in_llvm, *in_hone;
} CONFLICT_WORDS[LLVM_CONFLICT_KINDS] = {
    [LLVM_COUNTER_MISMATCH] = {"function basic block count change detected (counter mismatch)",
                               "left out for a counter mismatch with an earlier record"},
    [LLVM_OVERFLOW] = {"counter overflow", "held at the largest count after a counter overflow"},
    [LLVM_BITMAP_MISMATCH] = {"function bitmap size change detected (bitmap size mismatch)",
                              "added without bitmap and values, for a bitmap size mismatch"},
    [LLVM_SITE_MISMATCH] = {"function value site count change detected (counter mismatch)",
                            "added without some values, for a value site mismatch"},
};

static void note_conflict(void *context, const char *path, const char *function,
                          enum llvm_conflict conflict)
{
    struct llvm_job *job = context;
    bool is_first = job->conflicts[conflict].count++ == 0;
    if (!job->options.imitated_release) {
        if (is_first)
            job->conflicts[conflict].example = format_string("%s in %s", function, path);
        return;
    }
    struct buffer line = {0};
    buffer_printable(&line, path);
    buffer_text(&line, ": ");
    buffer_printable(&line, function);
    buffer_printf(&line, ": %s\n", CONFLICT_WORDS[conflict].in_llvm);
    if (is_first && (conflict == LLVM_COUNTER_MISMATCH || conflict == LLVM_SITE_MISMATCH))
        buffer_printf(&line, "Make sure that all profile data to be merged is generated from the "
                             "same binary.\n");
    progress_clear();
    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}

static bool open_input(void *context, size_t input, struct file *file, struct error *err)
{
    return merge_open(((struct llvm_job *)context)->job, input, file, err);
}

static bool reject_input(void *context, size_t input, const struct error *why)
{
    return merge_reject(((struct llvm_job *)context)->job, input, why);
}

static void show_progress(size_t done, size_t count)
{
    progress("merging %zu of %zu", done + 1, count);
}

void warn_of_heap_doubts(struct heap_doubts doubts)
{
    if (doubts.shallow_stacks)
        print_warning("most stacks end at the allocating function, too shallow for clang to match "
                      "their callers; build with -fno-omit-frame-pointer "
                      "-mno-omit-leaf-frame-pointer, and do not lower malloc_context_size");
    if (doubts.missing_declarations)
        print_warning("the debug information does not say where functions start, so clang will "
                      "match nothing; build with -gmlt -fdebug-info-for-profiling");
}

static void print_warnings(const struct llvm_job *job)
{
    const struct llvm_merge_result *result = &job->result;
    for (size_t i = 0; i < LLVM_CONFLICT_KINDS; i++)
        if (job->conflicts[i].example)
            print_warning("%s record%s %s; the first is %s", grouped(job->conflicts[i].count).text,
                          job->conflicts[i].count == 1 ? " was" : "s were",
                          CONFLICT_WORDS[i].in_hone, job->conflicts[i].example);
    if (*result->mix.cause)
        print_error_as_warning(&result->mix);
    warn_of_heap_doubts(result->doubts);
    uint64_t unfinished = result->profile.unfinished_count + result->profile.heap.unfinished_count;
    if (unfinished)
        print_note("%s process%s did not finish; what was counted until then is merged",
                   grouped(unfinished).text, unfinished == 1 ? "" : "es");
    if (result->profile.heap.lacks_accesses && !job->job->for_viewing)
        print_note("access counts are missing, so clang will not treat these allocations as cold; "
                   "to get them, build with -fmemory-profile and link with `hone flags heap`");
}

static bool check_settings(const struct llvm_settings *s, struct error *err)
{
    if (s->release && s->indexed_version)
        return FAIL(err, NULL, "give one of them", "--clang and --indexed-version say the same");
    if (s->release && s->release < OLDEST_RELEASE)
        return FAIL(err, NULL, "use --text, which every release reads",
                    "hone writes indexed files for clang %d and later", OLDEST_RELEASE);
    if (s->indexed_version && s->indexed_version < LLVM_OLDEST_INDEXED)
        return FAIL(err, NULL, "use --text, which every release reads",
                    "hone writes indexed versions %d to %d", LLVM_OLDEST_INDEXED,
                    LLVM_NEWEST_INDEXED);
    return !s->memprof_version || s->memprof_version >= MEMPROF_OLDEST_WRITTEN ||
           FAIL(err, NULL, "clang 19 and later read version 3",
                "hone writes MemProf versions %d to %d", MEMPROF_OLDEST_WRITTEN, MEMPROF_NEWEST);
}

bool llvm_job_sum(struct llvm_job *job, struct error *err)
{
    const merge_input_vector *given = &job->job->inputs;
    struct llvm_input *inputs = ALLOCATE(struct llvm_input, given->count);
    for (size_t i = 0; i < given->count; i++)
        inputs[i] = (struct llvm_input){given->items[i].path, given->items[i].weight};
    struct llvm_merge_options *options = &job->options;
    options->inputs = inputs;
    options->input_count = given->count;
    options->open = open_input;
    options->reject = reject_input;
    options->progress = show_progress;
    options->listener = (struct llvm_listener){note_conflict, job};
    options->binaries = job->job->binaries.items;
    options->binary_count = job->job->binaries.count;
    options->heap_purpose = job->job->for_viewing ? HEAP_FOR_PEOPLE : HEAP_FOR_COMPILER;
    bool ok = check_settings(&llvm_settings, err) && llvm_merge(options, &job->result, err) &&
              merge_verdict(job->job, err);
    if (ok)
        print_warnings(job);
    for (size_t i = 0; i < LLVM_CONFLICT_KINDS; i++)
        free(job->conflicts[i].example);
    free(inputs);
    return ok;
}

static uint32_t default_version(const struct llvm_job *job)
{
    const struct llvm_merge_result *result = &job->result;
    enum llvm_assumption assumption;
    uint32_t version = llvm_default_version(&result->profile, &result->origins, &assumption);
    unsigned release = llvm_first_release_of(version);
    const char *part = "";
    llvm_least_version(&result->profile, &part);
    if (job->job->for_viewing)
        return version;
    if (assumption == LLVM_ASSUMED_CLANG_22)
        print_note("assumed clang 22 or later, from the few function hashes that tell; for clang "
                   "19 to 21, add --clang 19");
    else if (assumption == LLVM_ASSUMED_OLDEST)
        print_note("the inputs come from several releases; assumed the oldest, and wrote indexed "
                   "version %" PRIu32 " (choose with --clang)",
                   version);
    else if (assumption == LLVM_RAISED_FOR_CONTENT)
        print_note("wrote indexed version %" PRIu32 " to keep the %s; it needs clang %u or later "
                   "(choose with --clang)",
                   version, part, release);
    return version;
}

static bool choose_version(struct llvm_job *job, struct error *err)
{
    const struct llvm_settings *s = &llvm_settings;
    uint32_t version = s->indexed_version ? (uint32_t)s->indexed_version
                       : s->release       ? llvm_version_of_release(s->release)
                                          : default_version(job);
    const char *part;
    uint32_t least = llvm_least_version(&job->result.profile, &part);
    if (version < least && job->result.profile.heap.fields)
        return FAIL(err, job->job->output, "choose clang 19 or later",
                    "no reader of indexed version %" PRIu32 " takes the MemProf section", version);
    if (s->release && s->release < RELEASE_WITH_MEMPROF_SUMMARY &&
        s->memprof_version >= MEMPROF_WITH_SUMMARY)
        return FAIL(err, job->job->output, "leave out --memprof-version",
                    "clang %" PRIu64 " does not read MemProf version %" PRIu64, s->release,
                    s->memprof_version);
    if (version < least)
        print_warning("indexed version %" PRIu32 " has no room for the %s; that takes %" PRIu32,
                      version, part, least);
    job->written_version = version;
    return true;
}

bool llvm_job_write(struct llvm_job *job, struct error *err)
{
    struct llvm_profile *profile = &job->result.profile;
    const struct llvm_settings *s = &llvm_settings;
    bool as_text = job->job->as_text;
    if (as_text && profile->heap.fields)
        return FAIL(err, job->job->output, "leave out --text; `hone show` prints heap profiles",
                    "LLVM's text format has no room for a heap profile");
    if (!as_text && !choose_version(job, err))
        return false;
    if (s->sparse)
        llvm_make_sparse(profile);
    struct llvm_indexed_options options = {
        .version = job->written_version,
        .memprof_version = s->memprof_version ? (uint32_t)s->memprof_version : MEMPROF_DEFAULT,
        .full_schema = s->full_schema || job->result.has_full_schema,
        .with_trailer = !job->options.imitated_release,
    };
    struct buffer content = {0};
    if (as_text)
        llvm_write_text(profile, &content);
    else
        llvm_write_indexed(profile, &options, &content);
    bool ok = write_whole_file(job->job->output, content.data, content.size, err);
    buffer_free(&content);
    return ok;
}

static void report_merge(const struct llvm_job *job)
{
    const struct llvm_profile *profile = &job->result.profile;
    struct buffer *text = job->job->text;
    struct json *json = job->job->json;
    u32_vector contexts = heap_list_contexts(&profile->heap);
    if (json) {
        json_string(json, "format", job->written_version ? "indexed" : "text");
        json_unsigned(json, "version", job->written_version);
        json_unsigned(json, "function_count", profile->functions.count);
        json_unsigned(json, "heap_context_count", contexts.count);
        json_unsigned(json, "unfinished",
                      profile->unfinished_count + profile->heap.unfinished_count);
        json_unsigned(json, "mismatched_records",
                      job->conflicts[LLVM_COUNTER_MISMATCH].count +
                          job->conflicts[LLVM_BITMAP_MISMATCH].count +
                          job->conflicts[LLVM_SITE_MISMATCH].count);
        json_unsigned(json, "overflows", job->conflicts[LLVM_OVERFLOW].count);
    } else {
        if (profile->functions.count || !profile->heap.fields)
            buffer_printf(text, "  %s function%s\n", grouped(profile->functions.count).text,
                          plural(profile->functions.count));
        if (profile->heap.fields)
            buffer_printf(text, "  %s heap context%s\n", grouped(contexts.count).text,
                          plural(contexts.count));
        if (job->written_version)
            buffer_printf(text, "  indexed version %" PRIu32 ", for clang %u and later\n",
                          job->written_version, llvm_first_release_of(job->written_version));
    }
    VECTOR_FREE(&contexts);
}

bool llvm_merge_hook(struct merge_job *merge_job, struct error *err)
{
    struct llvm_job job = {
        .job = merge_job,
        .options = {.trace_count = LLVM_DEFAULT_TRACE_COUNT,
                    .trace_length = LLVM_DEFAULT_TRACE_LENGTH},
    };
    bool ok = llvm_job_sum(&job, err) && llvm_job_write(&job, err);
    if (ok)
        report_merge(&job);
    llvm_profile_free(&job.result.profile);
    return ok;
}
