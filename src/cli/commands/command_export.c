#include "cli/console.h"
#include "cli/view.h"
#include "report/export.h"

#include <unistd.h>

enum format { FORMAT_BY_NAME, FORMAT_PPROF, FORMAT_FOLDED };
static const char *const FORMAT_NAMES[] = {"auto", "pprof", "folded", NULL};

static enum format format_of_name(const char *path)
{
    const char *ending = strrchr(path, '.');
    bool is_text = ending && (strcmp(ending, ".folded") == 0 || strcmp(ending, ".txt") == 0);
    return is_text || strcmp(path, "-") == 0 ? FORMAT_FOLDED : FORMAT_PPROF;
}

static bool find_metric(const struct call_tree *tree, const char *name, const char *path,
                        size_t *metric, struct error *err)
{
    for (*metric = 0; *metric < tree->metric_count; ++*metric)
        if (!name || strcmp(tree->metrics[*metric].name, name) == 0)
            return true;
    struct buffer remedy = {0};
    for (size_t i = 0; i < tree->metric_count; i++)
        buffer_printf(&remedy, "%s%s", i ? ", " : "choose one of ", tree->metrics[i].name);
    error_set(err, path, (const char *)remedy.data, "it has no figure called '%s'", name);
    buffer_free(&remedy);
    return false;
}

static void group(struct call_tree *tree, enum thread_grouping grouping)
{
    struct call_tree grouped = call_tree_by_thread(tree, grouping);
    call_tree_free(tree);
    *tree = grouped;
}

static bool write_export(const struct call_tree *tree, size_t metric, enum format format,
                         const char *path, struct error *err)
{
    struct output out;
    if (!output_open(&out, path, err))
        return false;
    if (format == FORMAT_FOLDED)
        export_folded(tree, metric, &out);
    else
        export_pprof(tree, metric, &out);
    return output_commit(&out, err);
}

static int run(int argc, char **argv)
{
    struct viewer viewer = {0};
    const char *output = "-", *metric_name = NULL;
    int format = FORMAT_BY_NAME;
    const struct option options[] = {
        {"output", 'o', "FILE", "where to write (default: standard output)", .text = &output},
        {"format", 'f', "FORMAT", "the default is folded for *.folded, *.txt and standard output",
         .choice = &format, .choices = FORMAT_NAMES},
        {"metric", 0, "NAME", "the metric that folded stacks count, or that pprof shows first",
         .text = &metric_name},
        {.more = viewer_input_options(&viewer, TASK_TREE)},
        {0},
    };
    viewer_parse(&viewer, &command_export, options, argc, argv);
    argument_vector paths = viewer.paths;
    if (paths.count != 1)
        return usage_error(&command_export, "name one profile");
    if (format == FORMAT_PPROF && strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
        return usage_error(&command_export, "pprof's format is not text; name a file with -o");

    struct error err;
    struct call_tree tree = {0};
    size_t metric;
    bool ok = viewer_read_tree(&viewer, paths.items[0], &tree, &err) &&
              find_metric(&tree, metric_name, paths.items[0], &metric, &err);
    if (ok && viewer.view.grouping)
        group(&tree, viewer.view.grouping);
    ok = ok && write_export(&tree, metric, format ? (enum format)format : format_of_name(output),
                            output, &err);
    call_tree_free(&tree);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_export = {
    .name = "export",
    .rank = 62,
    .summary = "write a profile for pprof, or as folded stacks",
    .usage = "FILE [-o OUT] [--format pprof|folded] [--metric NAME]",
    .details =
        "FILE is a heap profile, perf.data or a profile of counters. Folded stacks are what\n"
        "flamegraph.pl and speedscope read.\n",
    .examples = "  hone export perf.data -o cpu.pb.gz && go tool pprof -top cpu.pb.gz\n"
                "  hone export app.heap --metric inuse_space -o leaks.folded\n"
                "  hone export app.heap --metric peak_space --by thread -o peak.folded\n",
    .run = run,
};
