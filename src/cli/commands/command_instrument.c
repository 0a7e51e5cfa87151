#include "base/text.h"
#include "cli/console.h"
#include "cli/rewrite_options.h"
#include "report/optimize_report.h"

static void print_report(const struct instrument_report *report, const char *output,
                         const char *pattern, bool as_json)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    if (as_json) {
        json_begin_object(&json, NULL);
        json_string(&json, "output", output);
        json_unsigned(&json, "functions", report->functions);
        json_unsigned(&json, "instrumented", report->instrumented);
        json_unsigned(&json, "blocks", report->blocks);
        json_unsigned(&json, "counters", report->counters);
        json_unsigned(&json, "indirect_sites", report->sites);
        code_coverage_json(&report->coverage, &json);
        json_double(&json, "instrumented_percent",
                    percent(report->instrumented_size, report->coverage.code_size));
        json_unsigned(&json, "input_size", report->input_size);
        json_unsigned(&json, "output_size", report->output_size);
        json_end_object(&json);
    } else {
        buffer_printf(&out,
                      "Instrumented %s of %s functions: %s blocks, %s counters, %s indirect "
                      "sites.\n",
                      grouped(report->instrumented).text, grouped(report->functions).text,
                      grouped(report->blocks).text, grouped(report->counters).text,
                      grouped(report->sites).text);
        code_coverage_text(&report->coverage, &out);
        if (report->instrumented < report->functions)
            buffer_printf(&out,
                          "The other functions are not counted. They are %.1f%% of the code.\n",
                          percent(report->coverage.bounded_size - report->instrumented_size,
                                  report->coverage.code_size));
        buffer_text(&out, "The profile goes to ");
        buffer_printable(&out, pattern ? pattern : output);
        buffer_text(&out, pattern ? "\n" : ".profile/\n");
    }
    print_result(&out);
}

static int run(int argc, char **argv)
{
    const char *output = NULL, *pattern = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"output", 'o', "OUT", "where to write the instrumented copy", .text = &output},
        {"profile", 'p', "PATTERN",
         "where the copy writes its profile (default: OUT.profile/%m.hraw)", .text = &pattern},
        {.more = counting_options},
        {.more = selection_options},
        {.more = stage_options},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {.more = jobs_options},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_instrument, options, SYNTAX_PLAIN, argc, argv);
    if (arguments.positional.count != 1 || !output)
        return usage_error(&command_instrument, arguments.positional.count == 1
                                                    ? "name the output with -o"
                                                    : "name one binary");
    struct rewrite_settings settings = parsed_rewrite_settings();
    struct instrument_report report;
    struct error err;
    if (!instrument_file(arguments.positional.items[0], output, pattern, &settings, &report,
                         &console, &err))
        return print_error(&err);
    if (strcmp(output, "-") != 0)
        print_report(&report, output, pattern, as_json);
    return STATUS_OK;
}

const struct command command_instrument = {
    .name = "instrument",
    .rank = 20,
    .summary = "write an instrumented copy of a binary, which records a profile",
    .usage = "BINARY -o OUT [--profile PATTERN]",
    .details =
        "BINARY is an executable or a shared library, stripped or not. The counters live in the\n"
        "profile file, so a process that is killed loses nothing.\n"
        "\n"
        "In PATTERN, %p is the process id, %h the host, %t TMPDIR, %b the build id, and %m a\n"
        "pool that any number of runs add to. HONE_PROFILE overrides it at run time.\n",
    .examples =
        "  hone instrument ./app -o app.counting\n"
        "  hone instrument ./server -o server.counting --atomic --profile /var/tmp/prof/%p.hraw\n",
    .run = run,
};
