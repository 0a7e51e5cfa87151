#include "cli/view.h"

static bool show(struct viewer *viewer, const char *path, struct error *err)
{
    struct file file;
    const struct profile_kind *kind = viewer_open(viewer, path, &file, err);
    if (!kind)
        return false;
    if (viewer->view.json) {
        json_string(viewer->view.json, "kind", kind->name);
        json_string(viewer->view.json, "file", path);
    }
    bool ok = check_kind_options(kind, TASK_SHOW, path, err) &&
              renderer_of(kind)->show(&file, &viewer->view, err);
    file_close(&file);
    return ok;
}

static int run(int argc, char **argv)
{
    struct viewer viewer;
    struct error err;
    viewer_start(&viewer, &command_show, TASK_SHOW, argc, argv);
    return viewer_finish(&viewer, show(&viewer, viewer.paths.items[0], &err), &err);
}

const struct command command_show = {
    .name = "show",
    .rank = 50,
    .summary = "summarize a profile, hottest entries first",
    .usage = "FILE [--top N] [--json]",
    .details = "The kind is told by content: hone's edge and heap profiles, BOLT's fdata, LLVM's\n"
               "raw, indexed, text and MemProf profiles, and perf.data. A folder stands for the\n"
               "sum of its files.\n",
    .examples = "  hone show app.profile\n"
                "  hone show default.profraw --top 5 --json\n",
    .run = run,
};
