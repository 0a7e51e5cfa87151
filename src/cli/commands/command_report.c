#include "cli/console.h"
#include "cli/view.h"
#include "report/page.h"

enum { FILE_LIMIT = 32 };

static bool add_profiles(struct page *page, struct viewer *viewer, struct call_tree *trees,
                         struct error *err)
{
    const char *const *paths = viewer->paths.items;
    size_t count = viewer->paths.count;
    const struct profile_kind *kinds[FILE_LIMIT];
    for (size_t i = 0; i < count; i++)
        if (!(kinds[i] = viewer_read_tree(viewer, paths[i], &trees[i], err)))
            return false;
    bool compared = count == 2 && strcmp(trees[0].metrics[0].name, trees[1].metrics[0].name) == 0;
    page_share_room(page, count + compared);
    if (compared)
        page_add_difference(page, paths, trees);
    for (size_t i = 0; i < count; i++)
        page_add_profile(page, paths[i], kinds[i]->title, &trees[i]);
    return true;
}

static int run(int argc, char **argv)
{
    struct viewer viewer = {0};
    const char *output = NULL;
    const struct option options[] = {
        {"output", 'o', "PAGE", "where to write the page", .text = &output},
        {.more = viewer_input_options(&viewer, TASK_TREE)},
        {0},
    };
    viewer_parse(&viewer, &command_report, options, argc, argv);
    if (viewer.paths.count == 0 || viewer.paths.count > FILE_LIMIT)
        return usage_error(&command_report, "name from 1 to %d profiles", FILE_LIMIT);
    if (!output)
        return usage_error(&command_report, "name the page with -o");

    struct error err;
    struct page page;
    struct call_tree trees[FILE_LIMIT] = {0};
    page_begin(&page);
    bool ok = add_profiles(&page, &viewer, trees, &err) && page_write(&page, output, &err);
    page_free(&page);
    for (size_t i = 0; i < FILE_LIMIT; i++)
        call_tree_free(&trees[i]);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_report = {
    .name = "report",
    .rank = 60,
    .summary = "write profiles as one HTML page that needs no network",
    .usage = "FILE... -o PAGE.html",
    .details =
        "Heap profiles and perf.data get a flame graph, and profiles of counters a table of\n"
        "the hottest functions. Two files of one kind are compared as well.\n",
    .examples = "  hone report perf.data -o cpu.html\n"
                "  hone report before.profdata after.profdata -o change.html\n",
    .run = run,
};
