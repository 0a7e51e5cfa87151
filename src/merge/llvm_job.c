#include "merge/llvm_job.h"

#include "base/output.h"
#include "base/text.h"
#include "profile/heap/load.h"
#include "profile/heap/section.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/load.h"
#include "profile/llvm/text.h"

#include <inttypes.h>

enum { OLDEST_RELEASE = 12, RELEASE_WITH_MEMPROF_SUMMARY = 21 };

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
    tell_verbatim(job->job->listener, (const char *)line.data);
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

static void show_progress(void *context, size_t done, size_t count)
{
    const struct llvm_job *job = context;
    tell_progress(job->job->listener, "merging %zu of %zu", done + 1, count);
}

static void warn_of_match_problems(struct heap_match_problems match_problems,
                                   const struct listener *listener)
{
    if (match_problems.shallow_stacks)
        tell_warning(listener,
                     "most stacks end at the allocating function, too shallow for clang to match "
                     "their callers; build with -fno-omit-frame-pointer "
                     "-mno-omit-leaf-frame-pointer, and do not lower malloc_context_size");
    if (match_problems.missing_declarations)
        tell_warning(listener,
                     "the debug information does not say where functions start, so clang will "
                     "match nothing; build with -gmlt -fdebug-info-for-profiling");
}

static void tell_warnings(const struct llvm_job *job)
{
    const struct llvm_merge_result *result = &job->result;
    for (size_t i = 0; i < LLVM_CONFLICT_KINDS; i++)
        if (job->conflicts[i].example)
            tell_warning(job->job->listener, "%s record%s %s; the first is %s",
                         grouped(job->conflicts[i].count).text,
                         job->conflicts[i].count == 1 ? " was" : "s were",
                         CONFLICT_WORDS[i].in_hone, job->conflicts[i].example);
    if (*result->mix.cause)
        tell_error(job->job->listener, &result->mix);
    warn_of_match_problems(result->match_problems, job->job->listener);
    if (!job->job->for_viewing)
        heap_losses_warn(&result->profile.heap.losses, job->job->output, job->job->listener);
    if (*result->unusable_heap.cause)
        tell_note(
            job->job->listener,
            "clang needs debug information, and gets no contexts where it is missing (%s: %s); "
            "`hone show` has them all",
            result->unusable_heap.file, result->unusable_heap.cause);
    uint64_t unfinished = result->profile.unfinished_count + result->profile.heap.unfinished_count;
    if (unfinished)
        tell_note(job->job->listener,
                  "%s process%s did not finish; what was counted until then is merged",
                  grouped(unfinished).text, unfinished == 1 ? "" : "es");
    if (result->profile.heap.lacks_accesses && result->profile.heap.sites.count &&
        !job->job->for_viewing)
        tell_note(job->job->listener,
                  "access counts are missing, so clang will not treat these allocations as cold; "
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
    options->heap_goal = job->job->for_viewing       ? HEAP_MERGE_FOR_PEOPLE
                         : options->imitated_release ? HEAP_MERGE_FOR_COMPILER
                                                     : HEAP_MERGE_FOR_BOTH;
    bool ok = check_settings(&job->job->llvm, err) && llvm_merge(options, &job->result, err) &&
              merge_verdict(job->job, err);
    if (ok)
        tell_warnings(job);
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
        tell_note(job->job->listener,
                  "assumed clang 22 or later, from the few function hashes that tell; for clang "
                  "19 to 21, add --clang 19");
    else if (assumption == LLVM_ASSUMED_OLDEST)
        tell_note(job->job->listener,
                  "the inputs come from several releases; assumed the oldest, and wrote indexed "
                  "version %" PRIu32 " (choose with --clang)",
                  version);
    else if (assumption == LLVM_RAISED_FOR_CONTENT)
        tell_note(job->job->listener,
                  "wrote indexed version %" PRIu32 " to keep the %s; it needs clang %u or later "
                  "(choose with --clang)",
                  version, part, release);
    return version;
}

static bool choose_version(struct llvm_job *job, struct error *err)
{
    const struct llvm_settings *s = &job->job->llvm;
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
        tell_warning(job->job->listener,
                     "indexed version %" PRIu32 " has no room for the %s; that takes %" PRIu32,
                     version, part, least);
    job->written_version = version;
    return true;
}

static bool is_llvm_sum(const uint8_t *data, size_t size)
{
    enum llvm_format format = llvm_format_of(data, size);
    return format == LLVM_INDEXED || format == LLVM_TEXT;
}

bool llvm_job_write(struct llvm_job *job, struct error *err)
{
    struct llvm_profile *profile = &job->result.profile;
    const struct llvm_settings *s = &job->job->llvm;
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
    merge_allow_running_total(job->job, is_llvm_sum);
    bool ok = write_whole_file(job->job->output, content.data, content.size, err);
    buffer_free(&content);
    return ok;
}

static struct llvm_merge_summary summarize(const struct llvm_job *job)
{
    const struct llvm_profile *profile = &job->result.profile;
    u32_vector contexts = heap_list_contexts(profile->heap.full ?: &profile->heap);
    struct llvm_merge_summary summary = {
        .version = job->written_version,
        .has_heap = profile->heap.fields != 0,
        .functions = profile->functions.count,
        .heap_contexts = contexts.count,
        .unfinished = profile->unfinished_count + profile->heap.unfinished_count,
        .mismatched_records = job->conflicts[LLVM_COUNTER_MISMATCH].count +
                              job->conflicts[LLVM_BITMAP_MISMATCH].count +
                              job->conflicts[LLVM_SITE_MISMATCH].count,
        .overflows = job->conflicts[LLVM_OVERFLOW].count,
    };
    VECTOR_FREE(&contexts);
    return summary;
}

static bool merge(struct merge_job *merge_job, struct error *err)
{
    struct llvm_job job = {
        .job = merge_job,
        .options = {.trace_count = LLVM_DEFAULT_TRACE_COUNT,
                    .trace_length = LLVM_DEFAULT_TRACE_LENGTH},
    };
    bool ok = llvm_job_sum(&job, err) && llvm_job_write(&job, err);
    if (ok)
        merge_job->summary = (struct merge_summary){.format = SUM_LLVM, .llvm = summarize(&job)};
    llvm_profile_free(&job.result.profile);
    return ok;
}

bool load_heap_capture(const struct file *file, const const_string_vector *binaries,
                       enum heap_purpose purpose, struct heap_capture *capture,
                       struct heap_profile *profile, const struct listener *listener,
                       struct error *err)
{
    struct heap_converter converter = {purpose, binaries->items, binaries->count,
                                       .keeps_history = purpose == HEAP_FOR_PEOPLE};
    bool ok = heap_read_capture(file, capture, err) &&
              heap_converter_add(&converter, file->path, capture, 1, err) &&
              heap_converter_finish(&converter, profile, err);
    for (size_t i = 0; ok && i < converter.binaries.count; i++)
        if (converter.binaries.items[i].fault && purpose == HEAP_FOR_PEOPLE)
            tell_error(listener, converter.binaries.items[i].fault);
    if (ok)
        warn_of_match_problems(converter.match_problems, listener);
    heap_converter_free(&converter);
    return ok;
}

static enum match recognise_llvm(const uint8_t *data, size_t size)
{
    enum llvm_format format = llvm_format_of(data, size);
    /* LLVM's other formats match too, so that the reader can refuse them by name. */
    if (format == LLVM_NO_FORMAT)
        return llvm_unsupported_format(&(struct file){.data = data, .size = size}) ? MATCH_LIKELY
                                                                                   : MATCH_NONE;
    return format == LLVM_TEXT ? MATCH_LIKELY : MATCH_CERTAIN;
}

/* An indexed profile may hold a heap profile too. */
const struct profile_kind kind_llvm = {
    .name = "llvm",
    .title = "an LLVM profile",
    .recognise = recognise_llvm,
    .merge = merge,
};

static enum match recognise_heap(const uint8_t *data, size_t size)
{
    return heap_is_capture(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

/* Raw heap profiles. Their sum is a section of an indexed LLVM profile. */
const struct profile_kind kind_heap = {
    .name = "heap",
    .title = "a heap profile",
    .recognise = recognise_heap,
    .joins = &kind_llvm,
    .merge = merge,
};
