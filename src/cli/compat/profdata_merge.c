#include "base/parallel.h"
#include "cli/compat/profdata.h"
#include "cli/console.h"
#include "cli/profile_options.h"
#include "merge/llvm_job.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/remap.h"

#include <regex.h>
#include <unistd.h>

enum failure_mode { FAIL_ON_ANY, FAIL_ON_ALL, FAIL_NEVER };
static const char *const FAILURE_MODES[] = {"any", "all", "warn", NULL};

struct request {
    argument_vector paths, weighted, lists;
    const char *function, *no_function, *remapping;
    int failure_mode;
    bool keeps_vtables, writes_previous;
};

static bool add_inputs(struct merge_job *job, const struct request *request, struct error *err)
{
    if (!merge_job_add_all(job, &request->paths, &request->weighted, &request->lists, err))
        return false;
    if (job->inputs.count == 0)
        return FAIL(err, NULL, "name the profiles to merge, or their folder",
                    "no input files specified");
    /* Whatever the failure mode, a missing file is an error. */
    for (size_t i = 0; i < job->inputs.count; i++) {
        const char *path = job->inputs.items[i].path;
        if (strcmp(path, "-") != 0 && access(path, F_OK) != 0)
            return FAIL_ERRNO(err, path, "open it");
    }
    return true;
}

static bool filter_functions(struct llvm_profile *profile, const char *pattern, bool keeps_matches,
                             struct error *err)
{
    regex_t expression;
    if (!pattern || !*pattern)
        return true;
    if (regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return FAIL(err, NULL, "write a POSIX extended regular expression", "'%s' is malformed",
                    pattern);
    size_t kept = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        struct llvm_function function = profile->functions.items[i];
        if ((regexec(&expression, function.name, 0, NULL, 0) == 0) == keeps_matches)
            profile->functions.items[kept++] = function;
    }
    profile->functions.count = kept;
    regfree(&expression);
    return true;
}

static bool remap_names(struct llvm_profile *profile, const char *path, struct error *err)
{
    struct file map = {0};
    bool ok = !path || (file_open(&map, path, err) && llvm_remap_names(profile, &map, err));
    file_close(&map);
    return ok;
}

static bool merge(struct llvm_job *job, const struct request *request, struct error *err)
{
    struct merge_job *inputs = job->job;
    inputs->skip_bad = request->failure_mode != FAIL_ON_ANY;
    inputs->may_skip_all = request->failure_mode == FAIL_NEVER;
    inputs->skip_flag = "--failure-mode=all";
    job->options.imitated_release = profdata_release();
    inputs->llvm = llvm_settings;
    if (request->writes_previous) {
        inputs->llvm.release = 0;
        inputs->llvm.indexed_version = LLVM_WITH_BITMAPS;
    }
    if (!add_inputs(inputs, request, err))
        return false;
    bool ok = llvm_job_sum(job, err);
    for (size_t i = 0; i < inputs->skipped.count && inputs->skip_bad; i++)
        print_error_as_warning(inputs->skipped.items[i].fault);
    struct llvm_profile *profile = &job->result.profile;
    if (!request->keeps_vtables)
        profile->vtables.count = 0;
    return ok && remap_names(profile, request->remapping, err) &&
           filter_functions(profile, request->no_function, false, err) &&
           filter_functions(profile, request->function, true, err) && llvm_job_write(job, err);
}

static int run(int argc, char **argv)
{
    struct merge_job inputs = {.output = "-", .listener = &console};
    struct llvm_job job = {.job = &inputs,
                           .options = {.trace_count = LLVM_DEFAULT_TRACE_COUNT,
                                       .trace_length = LLVM_DEFAULT_TRACE_LENGTH}};
    struct request request = {0};
    uint64_t thread_count = 0, unused_number;
    bool unused_flag;
    const struct option options[] = {
        {"output", 'o', "FILE", "where the sum goes", .text = &inputs.output},
        {"input-files", 'f', "FILE", "more inputs, one PATH or WEIGHT,PATH on each line",
         .list = &request.lists},
        {"weighted-input", 0, "WEIGHT,PATH", "an input whose counts are multiplied",
         .list = &request.weighted},
        {"text", .help = "write the text format", .flag = &inputs.as_text},
        {"binary", .help = "write the indexed format (the default)", .flag = &unused_flag},
        {"extbinary", .flag = &unused_flag},
        {"failure-mode", 0, "MODE", "fail if any input is bad, if all are, or never",
         .choice = &request.failure_mode, .choices = FAILURE_MODES},
        {"num-threads", 'j', "N", "use N threads (default: one for each core)",
         .number = &thread_count, .limit = 1 << 16},
        {"function", 0, "REGEX", "keep only these functions", .text = &request.function},
        {"no-function", 0, "REGEX", "leave out these functions", .text = &request.no_function},
        {"remapping-file", 'r', "FILE", "rename functions, by OLD NEW on each line",
         .text = &request.remapping},
        {"binary-file", 0, "FILE", "the binary of correlated profiles; may repeat",
         .list = &inputs.binaries},
        {"debug-info", 0, "FILE", "the same, for correlation by debug information",
         .list = &inputs.binaries},
        {"profiled-binary", 0, "FILE", "a binary of heap profiles; may repeat",
         .list = &inputs.binaries},
        {"max-debug-info-correlation-warnings", .number = &unused_number},
        {"keep-vtable-symbols", .help = "keep the names of virtual tables",
         .flag = &request.keeps_vtables},
        {"temporal-profile-trace-reservoir-size", 0, "N", "keep N traces (default: 100)",
         .number = &job.options.trace_count},
        {"temporal-profile-max-trace-length", 0, "N", "keep N functions of each (default: 10000)",
         .number = &job.options.trace_length},
        {"write-prev-version", .help = "write indexed version 11",
         .flag = &request.writes_previous},
        {.more = llvm_merge_options},
        {.more = profdata_kind_options},
        {0},
    };
    request.paths = profdata_parse(&profdata_merge_command, options, argc, argv);
    parallel_set_workers((unsigned)thread_count);
    if (strcmp(inputs.output, "-") == 0 && !inputs.as_text && isatty(STDOUT_FILENO))
        return usage_error(&profdata_merge_command, "name the output with -o, or add --text");
    struct error err;
    bool ok = merge(&job, &request, &err);
    llvm_profile_free(&job.result.profile);
    merge_job_free(&inputs);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command profdata_merge_command = {
    .name = "profdata merge",
    .summary = "sum raw, indexed, text and heap profiles by llvm-profdata's rules",
    .usage = "INPUT... -o OUT",
    .examples = "  hone profdata merge -sparse *.profraw -o app.profdata\n"
                "  hone profdata merge memprof.profraw.* --profiled-binary ./app -o app.memprof\n",
    .run = run,
};
