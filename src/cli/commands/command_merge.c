#include "base/text.h"
#include "cli/console.h"
#include "cli/profile_options.h"
#include "report/merge_summary.h"
#include "tune/original.h"

static void write_json(const struct merge_job *job, struct json *json)
{
    json_begin_object(json, NULL);
    describe_merge(&job->summary, NULL, json);
    json_string(json, "kind", job->kind->name);
    json_string(json, "output", job->output);
    json_unsigned(json, "merged_files", job->inputs.count);
    json_unsigned(json, "empty_files", job->empty_count);
    json_begin_array(json, "skipped_files");
    for (size_t i = 0; i < job->skipped.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "file", job->skipped.items[i].path);
        json_string(json, "cause", job->skipped.items[i].fault->cause);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_text(const struct merge_job *job, struct buffer *out)
{
    buffer_printf(out, "Merged %s file%s into ", grouped(job->inputs.count).text,
                  plural(job->inputs.count));
    buffer_printable(out, job->output);
    if (job->skipped.count)
        buffer_printf(out, "; skipped %s", grouped(job->skipped.count).text);
    buffer_u8(out, '\n');
    describe_merge(&job->summary, out, NULL);
}

static bool accepts_kind(const struct profile_kind *kind, const char *path, struct error *err)
{
    return check_kind_options(kind, TASK_MERGE, path, err);
}

static int run(int argc, char **argv)
{
    struct merge_job job = {
        .skip_flag = "--skip-bad", .listener = &console, .accepts_kind = accepts_kind};
    argument_vector weighted = {0}, lists = {0};
    bool as_json = false;
    const struct option options[] = {
        {"output", 'o', "FILE", "where the sum goes; - is standard output", .text = &job.output},
        {"input-list", 'f', "FILE", "more inputs, one PATH or WEIGHT,PATH on each line",
         .list = &lists},
        {"weighted-input", 0, "WEIGHT,PATH", "an input whose counts are multiplied",
         .list = &weighted},
        {"skip-bad", .help = "leave out files that cannot be read, and name them",
         .flag = &job.skip_bad},
        {"text", .help = "write fdata or LLVM's text format instead of a binary one",
         .flag = &job.as_text},
        {"binary", 'b', "FILE", "a profiled binary, for inputs that need it; may repeat",
         .list = &job.binaries},
        {"stale", .help = "match the edge profiles of other builds to --binary",
         .flag = &job.training.allows_stale},
        {"old-binary", 0, "FILE", "the profiled file, if an input needs it; may repeat",
         .list = &job.training.old_binaries},
        {.more = kind_options(TASK_MERGE)},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {.more = jobs_options},
        {0},
    };
    struct arguments given = parse_arguments(&command_merge, options, SYNTAX_PLAIN, argc, argv);
    if (given.positional.count + weighted.count + lists.count == 0)
        return usage_error(&command_merge, "name the profiles to merge, or their folder");
    if (!job.output)
        return usage_error(&command_merge, "name the output with -o");
    if (job.training.allows_stale && (job.binaries.count != 1 || job.as_text))
        return usage_error(&command_merge, job.as_text
                                               ? "--stale cannot be combined with --text"
                                               : "--stale needs the newest build as --binary");
    bool to_standard_output = strcmp(job.output, "-") == 0;
    if (to_standard_output && as_json)
        return usage_error(&command_merge, "--json and the profile cannot share standard output");

    struct buffer result = {0};
    job.llvm = llvm_settings;
    struct error err;
    bool ok = merge_job_add_all(&job, &given.positional, &weighted, &lists, &err) &&
              merge_job_run(&job, &err);
    if (!ok && job.binaries.count == 1 && strcmp(err.file, job.binaries.items[0]) == 0)
        point_to_original(job.binaries.items[0], &err);
    if (ok && !to_standard_output) {
        if (as_json)
            write_json(&job, &(struct json){.out = &result});
        else
            write_text(&job, &result);
        print_result(&result);
    }
    buffer_free(&result);
    merge_job_free(&job);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_merge = {
    .name = "merge",
    .rank = 30,
    .summary = "sum profiles of one kind",
    .usage = "INPUT... -o OUT",
    .details =
        "An INPUT is a profile or a folder of profiles; `hone show --help` lists the kinds.\n"
        "Empty files are skipped. A damaged file fails the merge, unless --skip-bad leaves it\n"
        "out entirely. To keep a running total, name the earlier sum as an INPUT and as OUT.\n"
        "With --binary, a sum of edge profiles holds what `hone optimize --stale` needs.\n",
    .examples =
        "  hone merge profiles/ -o app.profile\n"
        "  hone merge --stale --binary app old.hprof --weighted-input 4,new.hprof -o app.hprof\n"
        "  hone merge *.profraw --skip-bad -o app.profdata\n"
        "  find . -name '*.profraw' | hone merge --input-list - -o app.profdata\n",
    .run = run,
};
