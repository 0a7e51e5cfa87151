/* Translates llvm-bolt's command line into a call of `hone instrument` or `hone optimize`. As in
 * BOLT, ordering, splitting and folding are off unless they are asked for. */
#include "base/parallel.h"
#include "base/text.h"
#include "cli/compat/bolt.h"
#include "cli/compat/response_files.h"
#include "cli/console.h"
#include "report/optimize_report.h"
#include "tune/binary_output.h"

/* In each list the first is the default. */
static const char *const BLOCK_ORDERS[] = {"none",   "ext-tsp",          "cache+", "cache",
                                           "normal", "branch-predictor", NULL};
enum { LAST_EXT_TSP = 2 };
static const char *const FUNCTION_ORDERS[] = {
    "none", "cdsort", "cds", "hfsort+", "hfsort", "exec-count", "pettis-hansen", "user", NULL};
static const enum function_order OWN_FUNCTION_ORDERS[] = {FUNCTIONS_UNCHANGED, FUNCTIONS_CDSORT,
                                                          FUNCTIONS_CDSORT, FUNCTIONS_HFSORT_PLUS,
                                                          FUNCTIONS_HFSORT};
/* In FOLDINGS and SPLITTINGS, the first two values mean off. */
static const char *const FOLDINGS[] = {"none", "0", "all", "1", "safe", NULL};
static const char *const SPLITTINGS[] = {"false", "0", "true", "1", "2", "3", NULL};
enum { FIRST_ON = 2 };
/* In PLT_CHOICES and PROMOTIONS, the second value means off. */
static const char *const PLT_CHOICES[] = {"all", "none", "hot", NULL};
static const char *const PROMOTIONS[] = {"all", "none", "calls", "jump-tables", NULL};
enum { SWITCHED_OFF = 1 };

struct request {
    const char *input, *output, *profile_path;
    struct bolt_selection skipped, only;
    uint64_t function_limit, thread_count;
    int block_order, function_order, folding, splitting, plt_calls, promotion;
    bool instruments, only_aggregates, appends_pid, is_conservative, prints_stats, has_one_thread,
        inlines_nothing;
};

static struct name_lists as_name_lists(const struct bolt_selection *selection)
{
    return (struct name_lists){(const char *const *)selection->addresses.items,
                               selection->addresses.count};
}

static bool select_functions(struct request *r, struct rewrite_settings *settings,
                             struct error *err)
{
    bool skips, restricts;
    if (!bolt_select(&r->skipped, "--skip-funcs", r->input, &skips, err) ||
        !bolt_select(&r->only, "--funcs", r->input, &restricts, err))
        return false;
    if (restricts && r->only.addresses.count == 0)
        return FAIL(err, r->input, "give symbols as nm prints them, or regular expressions",
                    "--funcs matches no function");
    settings->skip = as_name_lists(&r->skipped);
    settings->only = as_name_lists(&r->only);
    settings->has_function_limit = r->function_limit != UINT64_MAX;
    settings->function_limit = r->function_limit;
    return true;
}

static bool instrument(const struct request *r, struct rewrite_settings *settings,
                       struct buffer *out, struct error *err)
{
    struct buffer pattern = {0};
    add_to_pattern(&pattern, r->profile_path);
    buffer_string(&pattern, r->appends_pid ? ".%p.fdata" : "");
    settings->counts_atomically = r->is_conservative;
    struct instrument_report report;
    bool ok = instrument_file(r->input, r->output, (const char *)pattern.data, settings, &report,
                              &console, err);
    if (ok) {
        buffer_printf(out, "Instrumented %s of %s functions. The profile goes to ",
                      grouped(report.instrumented).text, grouped(report.functions).text);
        buffer_printable(out, r->profile_path);
        buffer_text(out, r->appends_pid ? ".PID.fdata\n" : "\n");
    }
    buffer_free(&pattern);
    return ok;
}

static void choose_layout(const struct request *r, struct rewrite_settings *settings)
{
    bool has_order = r->function_order < (int)COUNT_OF(OWN_FUNCTION_ORDERS);
    if (r->block_order > LAST_EXT_TSP)
        print_note("--reorder-blocks=%s is taken as ext-tsp", BLOCK_ORDERS[r->block_order]);
    if (!has_order)
        print_note("--reorder-functions=%s is taken as cdsort", FUNCTION_ORDERS[r->function_order]);
    settings->block_order = r->block_order ? BLOCKS_EXT_TSP : BLOCKS_UNCHANGED;
    settings->function_order =
        has_order ? OWN_FUNCTION_ORDERS[r->function_order] : FUNCTIONS_CDSORT;
    settings->folding = r->folding >= FIRST_ON ? SWITCH_ON : SWITCH_OFF;
    settings->keeps_cold_blocks_inline = r->splitting < FIRST_ON;
    settings->keeps_vtables_and_plt = r->plt_calls == SWITCHED_OFF;
    settings->keeps_calls = r->inlines_nothing || r->promotion == SWITCHED_OFF;
}

static bool optimize(const struct request *r, struct rewrite_settings *settings, struct buffer *out,
                     struct error *err)
{
    if (bolt_profiles()->paths.count == 0) {
        print_note("there is no profile, so the output is a copy of the input");
        return check_not_refused(r->input, settings, err) &&
               copy_binary(r->input, r->output, r->input, &console, err);
    }
    struct optimize_report report = {0};
    choose_layout(r, settings);
    settings->counts_mix = r->prints_stats;
    bool ok = bolt_write_profile(r->input, NULL, out, err) &&
              optimize_file(r->input, bolt_profiles(), r->output, settings, &report, &console, err);
    if (ok && r->prints_stats)
        bolt_write_dyno_stats(&report, out);
    if (ok)
        optimize_report_summary(&report, out);
    optimize_report_free(&report);
    return ok;
}

static argument_vector parse(struct request *r, int argc, char **argv)
{
    const struct option options[] = {
        {"output", 'o', "OUT", "the new binary", .text = &r->output},
        {"instrument", .help = "write an instrumented copy", .flag = &r->instruments},
        {"instrumentation-file", 0, "PATH",
         "where that copy writes its profile (default: /tmp/prof.fdata)", .text = &r->profile_path},
        {"instrumentation-file-append-pid",
         .help = "write one profile for each process, as PATH.PID.fdata", .flag = &r->appends_pid},
        {"conservative-instrumentation",
         .help = "use atomic counters, which are exact with threads", .flag = &r->is_conservative},
        {.more = bolt_profile_options},
        {"aggregate-only", .help = "write the profile to OUT, as perf2bolt does",
         .flag = &r->only_aggregates},
        {"reorder-blocks", 0, "HOW", "how to order the blocks of a function",
         .choice = &r->block_order, .choices = BLOCK_ORDERS},
        {"reorder-functions", 0, "HOW", "how to order the functions", .choice = &r->function_order,
         .choices = FUNCTION_ORDERS},
        {"split-functions", .help = "move cold code out of hot functions", .choice = &r->splitting,
         .choices = SPLITTINGS, .implied = "true"},
        {"icf", .help = "fold identical functions", .choice = &r->folding, .choices = FOLDINGS,
         .implied = "all"},
        {"plt", 0, "WHICH", "which calls bypass the PLT", .choice = &r->plt_calls,
         .choices = PLT_CHOICES},
        {"indirect-call-promotion", 0, "WHICH",
         "which indirect calls to promote; none also turns off inlining", .choice = &r->promotion,
         .choices = PROMOTIONS},
        {"icp", .choice = &r->promotion, .choices = PROMOTIONS},
        {"no-inline", .help = "turn off inlining and indirect-call promotion",
         .flag = &r->inlines_nothing},
        {"dyno-stats", .help = "print what the profiled runs execute, before and after",
         .flag = &r->prints_stats},
        {"skip-funcs", 0, "REGEX,...", "do not rewrite these functions",
         .list = &r->skipped.patterns},
        {"skip-funcs-file", 0, "FILE", "--skip-funcs from a file, one on each line",
         .list = &r->skipped.pattern_files},
        {"funcs", 0, "REGEX,...", "rewrite only these functions", .list = &r->only.patterns},
        {"funcs-file", 0, "FILE", "--funcs from a file, one on each line",
         .list = &r->only.pattern_files},
        {"funcs-no-regex", 0, "NAME,...", "--funcs with plain names", .list = &r->only.plain_names},
        {"funcs-file-no-regex", 0, "FILE", "--funcs-no-regex from a file, one on each line",
         .list = &r->only.plain_name_files},
        {"max-funcs", 0, "N", "rewrite only the first N functions", .number = &r->function_limit},
        {"thread-count", 0, "N", "use N threads (default: one for each core)",
         .number = &r->thread_count, .limit = 1 << 16},
        {"no-threads", .help = "use one thread", .flag = &r->has_one_thread},
        {.more = bolt_idle_options()},
        {0},
    };
    expand_response_files(&argc, &argv);
    return parse_arguments(&command_bolt, options, SYNTAX_LLVM, argc, argv).positional;
}

static int run(int argc, char **argv)
{
    struct request r = {.profile_path = "/tmp/prof.fdata", .function_limit = UINT64_MAX};
    argument_vector paths = parse(&r, argc, argv);
    if (paths.count != 1)
        return usage_error(&command_bolt, "name one binary");
    if (!r.output)
        return usage_error(&command_bolt, "name the output with -o");
    if (r.only_aggregates && bolt_profiles()->paths.count == 0)
        return usage_error(&command_bolt, "name a recording with -p");
    if (bolt_find_profile_mistake())
        return usage_error(&command_bolt, "%s", bolt_find_profile_mistake());
    if (r.instruments && !*r.profile_path)
        return usage_error(&command_bolt, "--instrumentation-file needs a path");
    r.input = paths.items[0];
    parallel_set_workers(r.has_one_thread ? 1 : (unsigned)r.thread_count);
    bolt_note_idle_options();

    struct rewrite_settings settings = {0};
    struct buffer out = {0};
    struct error err;
    bool ok = r.only_aggregates
                  ? bolt_write_profile(r.input, r.output, &out, &err)
                  : select_functions(&r, &settings, &err) &&
                        (r.instruments ? instrument : optimize)(&r, &settings, &out, &err);
    if (ok && strcmp(r.output, "-") != 0)
        print_result(&out);
    buffer_free(&out);
    string_vector_free(&r.skipped.addresses);
    string_vector_free(&r.only.addresses);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_bolt = {
    .name = "bolt",
    .link_name = "llvm-bolt",
    .rank = 80,
    .summary = "instrument or optimize with llvm-bolt's command line",
    .usage = "BINARY -o OUT --instrument|--data PROFILE [FLAG...]",
    .details =
        "Flags take one dash or two. hone behaves the same when it is called through a link\n"
        "named llvm-bolt. Most of BOLT's other flags are accepted, and one note lists those\n"
        "that have no effect.\n",
    .examples = "  hone bolt ./app -o app.inst --instrument --instrumentation-file=$PWD/app.fdata\n"
                "  hone bolt ./app -o app.bolt --data=app.fdata --reorder-blocks=ext-tsp \\\n"
                "      --reorder-functions=cdsort --split-functions --icf=all --dyno-stats\n",
    .run = run,
};
