#include "base/text.h"
#include "cli/console.h"
#include "cli/rewrite_options.h"
#include "process/command.h"
#include "report/optimize_report.h"
#include "report/tuning_page.h"
#include "tune/paired.h"

#include <math.h>

enum { DEFAULT_PAIRS = 10, PAIR_LIMIT = 100000 };

enum verdict { VERDICT_NOT_MEASURED, VERDICT_FASTER, VERDICT_SLOWER, VERDICT_UNCLEAR };

/* The original's time over the tuned binary's. */
static struct ratio_estimate speed_up(const struct timings *timings, size_t pairs)
{
    return estimate_ratio(timings->tuned, timings->original, pairs);
}

static enum verdict verdict_of(const struct tuning_result *result, size_t pairs)
{
    if (pairs == 0)
        return VERDICT_NOT_MEASURED;
    struct ratio_estimate estimate = speed_up(&result->cpu, pairs);
    return estimate.low > 1 ? VERDICT_FASTER : estimate.high < 1 ? VERDICT_SLOWER : VERDICT_UNCLEAR;
}

static const char *const CHECK_TEXTS[] = {
    [OUTPUT_SAME] = "the same exit status and standard output as the original",
    [OUTPUT_EMPTY] = "the same exit status as the original; the command prints nothing to compare",
    [OUTPUT_VARIES] =
        "the same exit status only, as the original's own output varies from run to run",
    [OUTPUT_IGNORED] = "the same exit status as the original; the output was not compared",
};

static void add_check(struct buffer *out, const struct tuning_result *result)
{
    buffer_printf(out, "Check      %s\n", CHECK_TEXTS[result->output]);
    const struct steady_lines *steady = &result->steady;
    if (steady->count > 0)
        buffer_printf(
            out, "           %s of the %s line%s that the original repeats came out the same\n",
            grouped(steady->count - steady->missed).text, grouped(steady->count).text,
            plural(steady->count));
}

static void add_times(struct buffer *out, const char *label, const struct timings *timings,
                      size_t pairs)
{
    double original = median(timings->original, pairs), tuned = median(timings->tuned, pairs);
    const char *unit = original < 0.1 ? "ms" : "s";
    double scale = original < 0.1 ? 1000 : 1;
    buffer_printf(out, "%-10s %.3f %s before, %.3f %s after (medians of %zu run%s each)\n", label,
                  original * scale, unit, tuned * scale, unit, pairs, plural(pairs));
}

static void add_measurement(struct buffer *out, const struct tuning_result *result, size_t pairs)
{
    static const char *const openings[] = {
        [VERDICT_FASTER] = "",
        [VERDICT_SLOWER] = "none, the tuned binary is slower: ",
        [VERDICT_UNCLEAR] = "none found, as the difference is within the noise: ",
    };
    add_times(out, "CPU time", &result->cpu, pairs);
    add_times(out, "Wall time", &result->wall, pairs);
    struct ratio_estimate estimate = speed_up(&result->cpu, pairs);
    buffer_printf(out, "Speed-up   %s%.3fx in CPU time ", openings[verdict_of(result, pairs)],
                  estimate.ratio);
    if (isfinite(estimate.high))
        buffer_printf(out, "(95%% interval %.3fx to %.3fx)\n", estimate.low, estimate.high);
    else
        buffer_text(out, "(one pair of runs gives no interval)\n");
}

static void print_text(const struct tuning_request *request, const struct tuning_result *result)
{
    struct buffer out = {0};
    optimize_report_text(&result->optimization, &out);
    buffer_u8(&out, '\n');
    add_check(&out, result);
    if (request->pairs > 0)
        add_measurement(&out, result, request->pairs);
    buffer_text(&out, "Wrote      ");
    buffer_printable(&out, request->output);
    buffer_u8(&out, '\n');
    print_result(&out);
}

static void json_seconds(struct json *json, const char *key, const double *seconds, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_double(json, NULL, seconds[i]);
    json_end_array(json);
}

static void json_timings(struct json *json, const char *key, const struct timings *timings,
                         size_t pairs)
{
    struct ratio_estimate estimate = speed_up(timings, pairs);
    json_begin_object(json, key);
    json_double(json, "speed_up", estimate.ratio);
    json_double(json, "low", estimate.low);
    json_double(json, "high", estimate.high);
    json_seconds(json, "original_seconds", timings->original, pairs);
    json_seconds(json, "tuned_seconds", timings->tuned, pairs);
    json_end_object(json);
}

static void print_json(const struct tuning_request *request, const struct tuning_result *result)
{
    static const char *const checks[] = {[OUTPUT_SAME] = "same",
                                         [OUTPUT_EMPTY] = "empty",
                                         [OUTPUT_VARIES] = "varies",
                                         [OUTPUT_IGNORED] = "ignored"};
    static const char *const verdicts[] = {[VERDICT_NOT_MEASURED] = "not measured",
                                           [VERDICT_FASTER] = "faster",
                                           [VERDICT_SLOWER] = "slower",
                                           [VERDICT_UNCLEAR] = "unclear"};
    struct buffer out = {0};
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_string(&json, "binary", request->binary);
    json_string(&json, "output", request->output);
    json_unsigned(&json, "command_runs", result->runs);
    json_string(&json, "standard_output", checks[result->output]);
    json_string(&json, "verdict", verdicts[verdict_of(result, request->pairs)]);
    if (request->pairs > 0) {
        json_timings(&json, "cpu_time", &result->cpu, request->pairs);
        json_timings(&json, "wall_time", &result->wall, request->pairs);
    }
    json_begin_object(&json, "optimization");
    optimize_report_json(&result->optimization, &json);
    json_end_object(&json);
    json_end_object(&json);
    print_result(&out);
}

static int run(int argc, char **argv)
{
    struct tuning_request request = {
        .placeholder = "{}", .pairs = DEFAULT_PAIRS, .listener = &console};
    const char *page = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"output", 'o', "OUT", "where the tuned binary goes", .text = &request.output},
        {"runs", 0, "N", "measured runs of each binary; the default is 10, and 0 measures nothing",
         .number = &request.pairs, .limit = PAIR_LIMIT},
        {"report", 0, "PAGE", "also write the result as an HTML page", .text = &page},
        {"sample", 0, NULL, "train under perf, with no instrumented run; gains less",
         .flag = &request.samples},
        {"ignore-output", 0, NULL, "check only the exit status", .flag = &request.ignores_output},
        {"show-errors", 0, NULL, "let the command's standard error through",
         .flag = &request.shows_errors},
        {"placeholder", 0, "TEXT", "what stands for the binary, instead of {}; '' for nothing",
         .text = &request.placeholder},
        {"json", 0, NULL, "print the result as JSON", .flag = &as_json},
        {.more = selection_options},
        {.more = counting_options},
        {.more = layout_options},
        {.more = jobs_options},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_tune, options, SYNTAX_WITH_COMMAND, argc, argv);
    request.command = arguments.after_dashes;
    if (!request.command || !request.command[0])
        return usage_error(&command_tune, "put the training command after --");
    if (arguments.positional.count != 1)
        return usage_error(&command_tune, "name one binary to tune, before --");
    if (!request.output || strcmp(request.output, "-") == 0)
        return usage_error(&command_tune, "name a file for the tuned binary with -o");
    request.binary = arguments.positional.items[0];
    request.settings = parsed_rewrite_settings();

    struct error err;
    struct tuning_result result = {0};
    protect_command_inputs(request.command);
    bool ok = check_tuning_page(page, request.binary, request.output, &err) &&
              tune(&request, &result, &err);
    if (ok)
        (as_json ? print_json : print_text)(&request, &result);
    ok = ok && write_tuning_page(
                   page,
                   &(struct tuning_page){request.binary, request.output, &result.optimization,
                                         CHECK_TEXTS[result.output], &result.cpu, request.pairs},
                   &err);
    if (ok && result.steady.missed > 0)
        print_warning("the original printed line %zu the same twice, but the tuned binary did not; "
                      "compare their outputs before you rely on it",
                      result.steady.first_missed);
    tuning_result_free(&result);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_tune = {
    .name = "tune",
    .rank = 10,
    .summary = "make a binary faster: instrument, train, optimize, check and measure",
    .usage = "BINARY -o OUT [--runs N] [--report PAGE.html] -- COMMAND...",
    .details =
        "BINARY is a program or a shared library, and COMMAND is typical work for it. {} in\n"
        "COMMAND stands for the binary under test. Without {}, COMMAND runs unchanged and finds\n"
        "the binary under test at BINARY's own path; no installed file changes.\n"
        "\n"
        "COMMAND runs 3 + 2N times and must succeed each time. OUT is written only if the\n"
        "tuned binary gives the original's exit status and standard output.\n",
    .examples = "  hone tune ./app -o app.fast -- {} input.txt\n"
                "  hone tune $(g++ -print-prog-name=cc1plus) -o cc1plus.fast -- make -B\n"
                "  hone tune /usr/lib/x86_64-linux-gnu/libz.so.1 -o libz.so.1 -- git gc\n",
    .run = run,
};
