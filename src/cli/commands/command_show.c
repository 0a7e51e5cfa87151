#include "cli/view.h"
#include "report/bundle_summary.h"

static bool show_profile(struct viewer *viewer, const char *path, const char *name,
                         struct error *err)
{
    struct file file;
    const struct profile_kind *kind = viewer_open(viewer, path, &file, err);
    if (!kind)
        return false;
    if (viewer->view.json) {
        json_string(viewer->view.json, "kind", kind->name);
        json_string(viewer->view.json, "file", name);
    }
    bool ok = check_kind_options(kind, TASK_SHOW, path, err) &&
              renderer_of(kind)->show(&file, &viewer->view, err);
    file_close(&file);
    return ok;
}

static bool show_parts(struct viewer *viewer, const char *path, const struct bundle *bundle,
                       const struct folder_parts *parts, struct error *err)
{
    struct json *json = viewer->view.json;
    if (json) {
        json_string(json, "kind", bundle->folder ? "bundle" : "folder");
        json_string(json, "file", path);
    }
    if (bundle->folder && json)
        bundle_summary_json(bundle, json);
    else if (bundle->folder)
        bundle_summary_text(bundle, &viewer->result);
    if (json)
        json_begin_array(json, "profiles");
    for (size_t i = 0; i < parts->list.count; i++) {
        const struct folder_part *part = &parts->list.items[i];
        if (json)
            json_begin_object(json, NULL);
        else if (viewer->result.size)
            buffer_u8(&viewer->result, '\n');
        if (!show_profile(viewer, part->path, bundle->folder ? part->path : path, err))
            return false;
        if (json)
            json_end_object(json);
    }
    if (json)
        json_end_array(json);
    return true;
}

static bool show(struct viewer *viewer, const char *path, struct error *err)
{
    struct bundle bundle;
    struct folder_parts parts = {0};
    bool ok = viewer_split(viewer, path, &bundle, &parts, err) &&
              (parts.list.count ? show_parts(viewer, path, &bundle, &parts, err)
                                : show_profile(viewer, path, path, err));
    folder_parts_free(&parts);
    bundle_free(&bundle);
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
    .summary = "summarize a profile or a bundle, hottest entries first",
    .usage = "FILE [--top N] [--json]",
    .details = "The kind is detected from the content: hone's edge and heap profiles, BOLT's "
               "fdata, LLVM's\n"
               "raw, indexed, text and MemProf profiles, and perf.data. A folder stands for the\n"
               "sum of its files, with one sum for each instrumented binary. A bundle is shown\n"
               "with each of its profiles.\n",
    .examples = "  hone show app.profile\n"
                "  hone show default.profraw --top 5 --json\n",
    .run = run,
};
