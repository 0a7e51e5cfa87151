#include "base/text.h"
#include "cli/compat/response_files.h"
#include "cli/console.h"
#include "cli/options.h"
#include "merge/merge_job.h"

static int run(int argc, char **argv)
{
    struct merge_job job = {.skip_flag = "--skip-bad", .listener = &console, .kind = &kind_fdata};
    argument_vector lists = {0};
    const char *listing = NULL;
    bool is_quiet = false;
    const struct option options[] = {
        {"output", 'o', "FILE", "where the sum goes (default: standard output)",
         .text = &job.output},
        {"input-list", 'f', "FILE", "more inputs, one PATH or WEIGHT,PATH on each line",
         .list = &lists},
        {"skip-bad", .help = "leave out files that are empty, cut or malformed, and name them",
         .flag = &job.skip_bad},
        {"quiet", 'q', .help = "write nothing to standard output", .flag = &is_quiet},
        {"print", .text = &listing},
        {.more = jobs_options},
        {0},
    };
    expand_response_files(&argc, &argv);
    argument_vector paths =
        parse_arguments(&command_merge_fdata, options, SYNTAX_LLVM, argc, argv).positional;
    if (paths.count + lists.count == 0)
        return usage_error(&command_merge_fdata, "name the profiles to merge, or their folder");
    if (listing)
        print_note("--print has no effect here; `hone show` lists the functions");
    if (!job.output)
        job.output = is_quiet ? "/dev/null" : "-";
    struct error err;
    bool ok = merge_job_add_all(&job, &paths, &(argument_vector){0}, &lists, &err) &&
              merge_job_run(&job, &err);
    if (ok && job.skipped.count)
        print_note("merged %s file%s, and skipped %s", grouped(job.inputs.count).text,
                   plural(job.inputs.count), grouped(job.skipped.count).text);
    merge_job_free(&job);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_merge_fdata = {
    .name = "merge-fdata",
    .link_name = "merge-fdata",
    .rank = 82,
    .summary = "sum profiles with the command line of BOLT's merge-fdata",
    .usage = "INPUT... [-o OUT]",
    .details = "An input is fdata, the profile of a binary that hone instrumented, or a folder of\n"
               "them. The sum is fdata that BOLT reads. hone does the same when it is called\n"
               "through a link named merge-fdata.\n",
    .examples = "  hone merge-fdata app.fdata.*.fdata >app.fdata\n"
                "  hone merge-fdata profiles/ --skip-bad -o app.fdata\n",
    .run = run,
};
