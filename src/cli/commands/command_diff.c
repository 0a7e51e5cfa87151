#include "cli/view.h"

static bool compare(struct view *view, const struct file *a, const struct profile_kind *a_kind,
                    const struct file *b, const struct profile_kind *b_kind, struct error *err)
{
    const struct profile_kind *kind = common_kind(a_kind, b_kind);
    if (!kind)
        return FAIL(err, b->path, "compare two profiles of one kind", "it is %s, but %s is %s",
                    b_kind->title, a->path, a_kind->title);
    if (view->json) {
        json_string(view->json, "kind", kind->name);
        json_string(view->json, "file_a", a->path);
        json_string(view->json, "file_b", b->path);
    }
    return check_kind_options(kind, TASK_DIFF, a->path, err) &&
           renderer_of(kind)->diff(a, b, view, err);
}

static bool diff(struct viewer *viewer, struct error *err)
{
    struct file a, b;
    const struct profile_kind *a_kind = viewer_open(viewer, viewer->paths.items[0], &a, err);
    if (!a_kind)
        return false;
    const struct profile_kind *b_kind = viewer_open(viewer, viewer->paths.items[1], &b, err);
    bool ok = b_kind && compare(&viewer->view, &a, a_kind, &b, b_kind, err);
    if (b_kind)
        file_close(&b);
    file_close(&a);
    return ok;
}

static int run(int argc, char **argv)
{
    struct viewer viewer;
    struct error err;
    viewer_start(&viewer, &command_diff, TASK_DIFF, argc, argv);
    return viewer_finish(&viewer, diff(&viewer, &err), &err);
}

const struct command command_diff = {
    .name = "diff",
    .rank = 55,
    .summary = "compare two profiles of the same kind",
    .usage = "A B [--top N] [--json]",
    .details = "The largest changes come first. A folder stands for the sum of its files. The\n"
               "exit status is 0 whether or not the profiles differ.\n",
    .examples = "  hone diff training.profdata production.profdata\n"
                "  hone diff before.heap after.heap --json\n",
    .run = run,
};
