#include "cli/console.h"
#include "cli/rewriting.h"

static void print_report(const struct optimize_report *report, const char *output, bool as_json)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    if (as_json) {
        json_begin_object(&json, NULL);
        json_string(&json, "output", output);
        optimize_report_json(report, &json);
        json_end_object(&json);
    } else {
        optimize_report_text(report, &out);
    }
    print_result(&out);
}

static int run(int argc, char **argv)
{
    static argument_vector profiles;
    const char *output = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"profile", 'p', "PROFILE", "a file or a folder; may repeat", .list = &profiles},
        {"output", 'o', "OUT", "the faster binary", .text = &output},
        {.more = selection_options},
        {.more = layout_options},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {.more = jobs_options},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_optimize, options, SYNTAX_PLAIN, argc, argv);
    if (arguments.positional.count != 1)
        return usage_error(&command_optimize, "name one binary");
    if (!output || profiles.count == 0)
        return usage_error(&command_optimize,
                           output ? "name a profile with -p" : "name the output with -o");
    struct rewrite_settings settings = parsed_rewrite_settings();
    struct optimize_report report;
    struct error err;
    bool ok =
        optimize_file(arguments.positional.items[0], &profiles, output, &settings, &report, &err);
    if (ok && strcmp(output, "-") != 0)
        print_report(&report, output, as_json);
    optimize_report_free(&report);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_optimize = {
    .name = "optimize",
    .rank = 30,
    .summary = "write a faster binary from a profile",
    .usage = "BINARY -p PROFILE -o OUT",
    .details =
        "BINARY is the original, not the instrumented copy. PROFILE is a raw or merged profile\n"
        "of that copy, a folder of them, BOLT's fdata, or perf.data.\n",
    .examples = "  hone optimize ./app -p app.counting.profile -o app.fast\n"
                "  hone optimize ./app -p perf.data -o app.fast --skip 'asm_*'\n",
    .run = run,
};
