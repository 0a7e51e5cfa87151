#include "cli/console.h"
#include "cli/view.h"
#include "report/tuning_page.h"

enum { FILE_LIMIT = 32 };

/* A bundle adds its summary at once. */
static bool list_parts(struct page *page, const struct viewer *viewer, struct folder_parts *parts,
                       struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < viewer->paths.count; i++) {
        const char *path = viewer->paths.items[i];
        size_t count_before = parts->list.count;
        struct bundle bundle;
        ok = viewer_split(viewer, path, &bundle, parts, err);
        if (ok && bundle.folder)
            page_add_bundle(page, &bundle, NULL);
        if (parts->list.count == count_before)
            folder_parts_add(parts, path, path);
        bundle_free(&bundle);
    }
    return ok;
}

static bool add_profiles(struct page *page, const struct viewer *viewer,
                         const struct folder_parts *parts, struct error *err)
{
    size_t count = parts->list.count;
    struct call_tree *trees = ALLOCATE(struct call_tree, count);
    const struct profile_kind **kinds = ALLOCATE(const struct profile_kind *, count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = (kinds[i] = viewer_read_tree(viewer, parts->list.items[i].path, &trees[i], err)) !=
             NULL;
    bool compared = ok && count == 2 && viewer->paths.count == 2 &&
                    strcmp(trees[0].metrics[0].title, trees[1].metrics[0].title) == 0;
    page_share_room(page, MAXIMUM(count, 1));
    if (compared)
        page_add_difference(page);
    for (size_t i = 0; i < count; i++) {
        if (ok)
            page_add_profile(page, parts->list.items[i].title, kinds[i]->title, &trees[i],
                             viewer->view.grouping != GROUP_NONE);
        call_tree_free(&trees[i]);
    }
    free(kinds);
    free(trees);
    return ok;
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
    struct folder_parts parts = {0};
    page_begin(&page);
    bool ok = list_parts(&page, &viewer, &parts, &err) &&
              add_profiles(&page, &viewer, &parts, &err) && page_write(&page, output, &err);
    page_free(&page);
    folder_parts_free(&parts);
    return ok ? STATUS_OK : print_error(&err);
}

const struct command command_report = {
    .name = "report",
    .rank = 60,
    .summary = "write profiles as one HTML page that needs no network",
    .usage = "FILE... -o PAGE.html",
    .details =
        "Heap profiles and perf.data get a flame graph, a call tree, callers, lines and threads;\n"
        "a heap profile also gets a timeline. Profiles of counters get a table of the hottest\n"
        "functions. Two files of one kind are also compared. A bundle gets its table of files,\n"
        "and each file's profile.\n",
    .examples = "  hone report perf.data -o cpu.html\n"
                "  hone report before.profdata after.profdata -o change.html\n",
    .run = run,
};
