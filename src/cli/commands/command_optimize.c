#include "cli/console.h"
#include "cli/rewrite_options.h"
#include "merge/training_data.h"
#include "report/optimize_report.h"
#include "report/tuning_page.h"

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
    static struct profile_request profiles;
    const char *output = NULL, *page = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"profile", 'p', "PROFILE", "a profile or a folder of profiles; may repeat",
         .list = &profiles.paths},
        {"stale", .help = "also take profiles of other builds, and match them to BINARY",
         .flag = &profiles.training.allows_stale},
        {"old-binary", 0, "FILE", "the profiled file, if a profile needs it; may repeat",
         .list = &profiles.training.old_binaries},
        {"save-profile", 0, "FILE", "also write the profiles' sum, with what --stale needs",
         .text = &profiles.saved_path},
        {"output", 'o', "OUT", "where to write the optimized binary", .text = &output},
        {"report", 0, "PAGE", "also write the result as an HTML page", .text = &page},
        {.more = selection_options},
        {.more = stage_options},
        {.more = layout_options},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {.more = jobs_options},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_optimize, options, SYNTAX_PLAIN, argc, argv);
    if (arguments.positional.count != 1)
        return usage_error(&command_optimize, "name one binary");
    if (!output || profiles.paths.count == 0)
        return usage_error(&command_optimize,
                           output ? "name a profile with -p" : "name the output with -o");
    struct rewrite_settings settings = parsed_rewrite_settings();
    const char *binary = arguments.positional.items[0];
    struct optimize_report report = {0};
    struct error err;
    profiles.training.shuffle_seed = settings.shuffle_seed;
    protect_profiles(&profiles.paths);
    protect_profiles(&profiles.training.old_binaries);
    bool ok = check_tuning_page(page, binary, output, &err) &&
              check_saved_profile(profiles.saved_path, binary, output, page, &err) &&
              optimize_file(binary, &profiles, output, &settings, &report, &console, &err);
    if (ok && strcmp(output, "-") != 0)
        print_report(&report, output, as_json);
    ok = ok && write_optimization_page(page, binary, output, &report, &err);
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
        "of that copy, a folder of them, BOLT's fdata, or perf.data. If OUT names BINARY,\n"
        "the original is kept as BINARY.orig.\n"
        "\n"
        "With --stale, a profile may be of an earlier build, and neither build needs symbols. "
        "That\n"
        "build is not needed either, if the profile came from --save-profile, from a bundle or "
        "from\n"
        "`hone merge --binary`. perf.data may also have recorded a tuned file of BINARY.\n",
    .examples = "  hone optimize ./app -p app.counting.profile -o app.fast\n"
                "  hone optimize ./app -p perf.data -o app.fast --skip 'asm_*'\n"
                "  hone optimize ./app-2.1 -p app-2.0.hprof --stale -o app.fast\n",
    .run = run,
};
