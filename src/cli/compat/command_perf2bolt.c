#include "cli/compat/bolt.h"
#include "cli/compat/response_files.h"
#include "cli/console.h"

static int run(int argc, char **argv)
{
    const char *output = NULL;
    bool only_aggregates = true;
    const struct option options[] = {
        {"output", 'o', "OUT", "where the profile goes", .text = &output},
        {.more = bolt_profile_options},
        {"aggregate-only", .flag = &only_aggregates},
        {.more = bolt_idle_options()},
        {.more = jobs_options},
        {0},
    };
    expand_response_files(&argc, &argv);
    argument_vector paths =
        parse_arguments(&command_perf2bolt, options, SYNTAX_LLVM, argc, argv).positional;
    const char *mistake = paths.count != 1                    ? "name one binary"
                          : bolt_profiles()->paths.count == 0 ? "name a recording with -p"
                          : !output                           ? "name the output with -o"
                                                              : bolt_find_profile_mistake();
    if (mistake)
        return usage_error(&command_perf2bolt, "%s", mistake);
    bolt_note_idle_options();
    struct buffer out = {0};
    struct error err;
    bool ok = bolt_write_profile(paths.items[0], output, &out, &err);
    if (strcmp(output, "-") != 0)
        print_result(&out);
    buffer_free(&out);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_perf2bolt = {
    .name = "perf2bolt",
    .link_name = "perf2bolt",
    .rank = 81,
    .summary = "convert a perf recording with the command line of BOLT's perf2bolt",
    .usage = "BINARY -p FILE -o OUT [FLAG...]",
    .details =
        "OUT is fdata or YAML that BOLT and hone read. If BINARY is a file that hone optimized,\n"
        "the profile is of its original. hone behaves the same when it is called through a link\n"
        "named perf2bolt.\n",
    .examples = "  hone perf2bolt ./app -p perf.data -o app.fdata\n"
                "  hone perf2bolt ./app.bolt -ba -p perf.data -o app.fdata -w app.yaml\n",
    .run = run,
};
