#include "base/inputs.h"
#include "base/path.h"
#include "cli/console.h"
#include "cli/installed.h"
#include "cli/rewrite_options.h"
#include "process/command.h"
#include "report/tuning_page.h"
#include "report/tuning_result.h"

#include <math.h>

enum { DEFAULT_PAIRS = 10, PAIR_LIMIT = 100000 };
static const double DEFAULT_LEAST_PERCENT = 0.5;

/* In the order of enum better_direction. */
static const char *const DIRECTIONS[] = {"auto", "higher", "lower", NULL};

struct choices {
    struct tuning_request request;
    const char *page, *metric, *least_speed_up, *memory_growth;
    int direction;
    bool as_json;
};

static void parse(struct choices *c, int argc, char **argv)
{
    struct tuning_request *r = &c->request;
    const struct option options[] = {
        {"output", 'o', "OUT", "the bundle folder, or for one BINARY the tuned file",
         .text = &r->output},
        {"runs", 0, "N", "measured runs of each version (default: 10; 0 measures nothing)",
         .number = &r->pairs, .limit = PAIR_LIMIT},
        {"report", 0, "PAGE", "also write the result as an HTML page", .text = &c->page},
        {"save-profile", 0, "FILE", "keep BINARY's profile, for `hone optimize --stale`",
         .text = &r->saved_profile},
        {"min-share", 0, "PERCENT", "tune the files with this much of the CPU time (default: 0.5)",
         .decimal = &r->least_percent},
        {"in-place", .help = "replace the real files during each run; for containers",
         .flag = &r->in_place},
        {"allocator", .help = "also try mimalloc and huge pages for the heap, and keep the fastest",
         .flag = &r->tries_allocators},
        {"max-memory-growth", 0, "PERCENT",
         "for --allocator: how much peak memory may grow (default: any)",
         .text = &c->memory_growth},
        {"metric", 0, "REGEX", "compare a figure that COMMAND prints, instead of CPU time",
         .text = &c->metric},
        {"better", 0, "WAY", "for --metric; auto is lower for a time, and otherwise higher",
         .choice = &c->direction, .choices = DIRECTIONS},
        {"min-speed-up", 0, "RATIO", "fail unless this gain is shown, such as 1.05 or 5%",
         .text = &c->least_speed_up},
        {"timeout", 0, "SECONDS", "end a run that takes longer, and count it as failed",
         .decimal = &r->timeout},
        {"warm-up", 0, "SECONDS", "drop the counts of the first part of the training run",
         .decimal = &r->warm_up_seconds},
        {"warm-up-until", 0, "TEXT", "drop the counts until COMMAND prints this text",
         .text = &r->warm_up_text},
        {"sample", .help = "train under perf, with no instrumented run; gains less",
         .flag = &r->samples},
        {"compare", 0, "FILE", "also check a file that COMMAND writes; may repeat",
         .list = &r->compared_files},
        {"ignore-output", .help = "do not compare standard output", .flag = &r->ignores_output},
        {"show-errors", .help = "let the command's standard error through",
         .flag = &r->shows_errors},
        {"placeholder", 0, "TEXT", "what stands for BINARY, instead of {}; '' for nothing",
         .text = &r->placeholder},
        {"json", .help = "print the result as JSON", .flag = &c->as_json},
        {.more = selection_options},
        {.more = counting_options},
        {.more = layout_options},
        {.more = jobs_options},
        {0},
    };
    struct arguments arguments =
        parse_arguments(&command_tune, options, SYNTAX_WITH_COMMAND, argc, argv);
    r->command = arguments.after_dashes;
    r->binaries = arguments.positional;
    r->settings = parsed_settings_for_this_machine();
}

/* Takes 1.05, 1.05x or 5%. Returns 0 for anything else. */
static double parse_ratio(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (end != text && strcmp(end, "%") == 0)
        value = 1 + value / 100;
    else if (*end && strcmp(end, "x") != 0)
        return 0;
    return value > 0 ? value : 0;
}

/* Takes 20 or 20%. Returns NAN for anything else. */
static double parse_percent(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    return end != text && value >= 0 && (!*end || strcmp(end, "%") == 0) ? value : NAN;
}

/* Returns what is wrong with the command line, or NULL. */
static const char *find_mistake(const struct choices *c)
{
    const struct tuning_request *r = &c->request;
    if (!r->command || !r->command[0])
        return "put the training command after --";
    if (!r->output || !*r->output || strcmp(r->output, "-") == 0)
        return "name the bundle, or the tuned binary, with -o";
    if (r->binaries.count > BUNDLE_FILE_LIMIT)
        return "a bundle holds at most 1,024 files";
    if (r->binaries.count != 1 && strcmp(r->command[0], r->placeholder) == 0)
        return "a placeholder needs exactly one binary before --; write the program's name instead";
    if (r->saved_profile && r->binaries.count != 1)
        return "--save-profile needs exactly one binary before --; a bundle keeps its profiles "
               "anyway";
    if (c->least_speed_up && r->least_speed_up == 0)
        return "--min-speed-up takes a ratio or a percentage, such as 1.05 or 5%";
    if (c->least_speed_up && r->pairs < 2)
        return "--min-speed-up needs --runs 2 or more";
    if (isnan(r->most_memory_percent))
        return "--max-memory-growth takes a percentage, such as 20%";
    if (c->memory_growth && !r->tries_allocators)
        return "--max-memory-growth needs --allocator";
    if (c->direction && !c->metric)
        return "--better needs --metric";
    if (r->samples && (r->warm_up_seconds > 0 || r->warm_up_text))
        return "a warm-up cannot be dropped under --sample";
    return NULL;
}

/* A bare name that is no file here is a program in PATH. `found` owns the new paths. */
static void find_binaries(argument_vector *binaries, string_vector *found)
{
    for (size_t i = 0; i < binaries->count; i++) {
        const char *name = binaries->items[i];
        char *path = strchr(name, '/') || is_regular_file(name) ? NULL : find_program(name);
        VECTOR_PUSH(found, path);
        binaries->items[i] = path ?: name;
        inputs_add(binaries->items[i]);
    }
}

static bool tune_and_print(const struct choices *c, struct error *err)
{
    const struct tuning_request *r = &c->request;
    struct tuning_result result = {0};
    struct buffer out = {0};
    protect_command_inputs(r->command);
    bool ok = check_tuning_page(c->page, r->writes_bundle ? r->output : r->binaries.items[0],
                                r->output, err) &&
              (!r->saved_profile || check_saved_profile(r->saved_profile, r->binaries.items[0],
                                                        r->output, c->page, err)) &&
              tune(r, &result, err);
    if (ok)
        (c->as_json ? tuning_result_json : tuning_result_text)(r, &result, &out);
    print_result(&out);
    ok = ok && write_tuning_page(c->page, r, &result, err);
    if (ok && result.steady.missed > 0)
        print_warning("the original printed line %zu the same twice, but the tuned binary did not; "
                      "compare their outputs before you rely on it",
                      result.steady.first_missed);
    tuning_result_free(&result);
    return ok;
}

static int run(int argc, char **argv)
{
    struct choices c = {.request = {.placeholder = "{}",
                                    .pairs = DEFAULT_PAIRS,
                                    .least_percent = DEFAULT_LEAST_PERCENT,
                                    .listener = &console}};
    struct tuning_request *r = &c.request;
    parse(&c, argc, argv);
    r->least_speed_up = c.least_speed_up ? parse_ratio(c.least_speed_up) : 0;
    r->most_memory_percent = c.memory_growth ? parse_percent(c.memory_growth) : INFINITY;
    const char *mistake = find_mistake(&c);
    if (mistake)
        return usage_error(&command_tune, "%s", mistake);
    struct error err;
    struct output_metric metric;
    if (c.metric && !metric_compile(&metric, c.metric, (enum better_direction)c.direction, &err))
        return usage_error(&command_tune, "%s", err.cause);
    r->metric = c.metric ? &metric : NULL;
    r->writes_bundle =
        r->binaries.count != 1 || is_folder(r->output) || r->output[strlen(r->output) - 1] == '/';

    string_vector found = {0};
    find_binaries(&r->binaries, &found);
    char *libraries = r->tries_allocators ? find_library_folder("hone", &err) : NULL;
    r->libraries = libraries;
    list_stored_options(&r->stored_options);
    bool ok = (libraries || !r->tries_allocators) && tune_and_print(&c, &err);
    free(libraries);
    string_vector_free(&found);
    string_vector_free(&r->stored_options);
    if (c.metric)
        metric_free(&metric);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_tune = {
    .name = "tune",
    .rank = 10,
    .summary = "make a command faster: train, optimize, check and measure its binaries",
    .usage = "[BINARY...] -o OUT [--runs N] [--allocator] [--report PAGE.html] -- COMMAND...",
    .details =
        "COMMAND is typical work. It runs 3 + 2N times, and must succeed each time. OUT is\n"
        "written only if the tuned files give the originals' exit status and standard output.\n"
        "\n"
        "With no BINARY, one more run finds the programs and libraries that take COMMAND's CPU\n"
        "time. OUT is then a bundle: a folder for `hone run` and `hone install`. Several BINARY\n"
        "arguments name a bundle's files instead. With one, OUT is the tuned file, unless it is a\n"
        "folder or ends in a slash.\n"
        "\n"
        "COMMAND finds the files under test at their usual paths, through a private mount\n"
        "namespace, so no installed file changes. With one BINARY, {} in COMMAND stands for the\n"
        "file under test, and no namespace is needed.\n",
    .examples =
        "  hone tune -o fast -- make -B\n"
        "  hone tune -o fast --metric 'tps = ([0-9.]+)' --min-speed-up 5% -- ./load-test.sh\n"
        "  hone tune -o fast --allocator --max-memory-growth 25% -- perl report.pl\n"
        "  hone tune ./app -o app.fast -- {} input.txt\n",
    .run = run,
};
