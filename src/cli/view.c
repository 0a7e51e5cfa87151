#include "cli/view.h"

#include "base/temporary.h"
#include "cli/console.h"
#include "profile/perf/recording.h"

enum { DEFAULT_TOP = 20 };

const struct option *viewer_input_options(struct viewer *viewer, enum kind_task task)
{
    const struct option options[COUNT_OF(viewer->input_options)] = {
        {"binary", 'b', "FILE", "a profiled binary, for inputs that need it; may repeat",
         .list = &viewer->view.binaries},
        {"skip-bad", .help = "in a folder, leave out files that cannot be read",
         .flag = &viewer->skip_bad},
        {.more = kind_options(task)},
        {.more = jobs_options},
    };
    return memcpy(viewer->input_options, options, sizeof options);
}

void viewer_parse(struct viewer *viewer, const struct command *command,
                  const struct option *options, int argc, char **argv)
{
    viewer->paths = parse_arguments(command, options, SYNTAX_PLAIN, argc, argv).positional;
    viewer->view.listener = &console;
    apply_kind_options(&viewer->view);
}

void viewer_start(struct viewer *viewer, const struct command *command, enum kind_task task,
                  int argc, char **argv)
{
    *viewer = (struct viewer){.view.text = &viewer->result, .json.out = &viewer->result};
    uint64_t top = DEFAULT_TOP;
    bool as_json = false, all = false;
    const struct option options[] = {
        {"top", 'n', "N", "list N entries (default: 20)", .number = &top},
        {"all", .help = "list every entry", .flag = &all},
        {.more = viewer_input_options(viewer, task)},
        {"json", .help = "print the result as JSON", .flag = &as_json},
        {0},
    };
    viewer_parse(viewer, command, options, argc, argv);
    if (viewer->paths.count != (task == TASK_DIFF ? 2 : 1))
        exit(usage_error(command, "name %s", task == TASK_DIFF ? "two profiles" : "one profile"));
    viewer->view.top = all ? SIZE_MAX : top;
    if (as_json) {
        viewer->view.json = &viewer->json;
        json_begin_object(&viewer->json, NULL);
    }
}

static struct merge_job folder_job(const struct viewer *viewer)
{
    return (struct merge_job){.skip_bad = viewer->skip_bad,
                              .skip_flag = "--skip-bad",
                              .for_viewing = true,
                              .binaries = viewer->view.binaries,
                              .listener = &console};
}

bool viewer_split(const struct viewer *viewer, const char *path, struct bundle *bundle,
                  struct folder_parts *parts, struct error *err)
{
    *bundle = (struct bundle){0};
    if (!is_bundle(path)) {
        struct merge_job job = folder_job(viewer);
        return sum_each_binary(path, &job, parts, err);
    }
    bool ok = bundle_read(bundle, path, err);
    for (size_t i = 0; ok && i < bundle->files.count; i++)
        folder_parts_add(parts, basename(tuned_file_path(&bundle->files.items[i].file)),
                         bundle->files.items[i].profile_path);
    return ok;
}

static bool open_folder(const struct viewer *viewer, const char *path, struct file *file,
                        struct error *err)
{
    if (is_bundle(path))
        return FAIL(err, path, "name one of the files in its folder profiles/",
                    "it is a bundle, which has a profile for each of its files");
    char *header = recording_header_path(path);
    if (header) {
        bool opened = file_open(file, header, err);
        file->path = path;
        free(header);
        return opened;
    }
    char *scratch = temporary_folder(err);
    if (!scratch)
        return false;
    char *sum = format_string("%s/sum", scratch);
    struct merge_job job = folder_job(viewer);
    job.output = sum;
    bool ok =
        merge_job_add(&job, path, 1, err) && merge_job_run(&job, err) && file_open(file, sum, err);
    file->path = path;
    merge_job_free(&job);
    temporary_remove(scratch);
    free(scratch);
    free(sum);
    return ok;
}

const struct profile_kind *viewer_open(const struct viewer *viewer, const char *path,
                                       struct file *file, struct error *err)
{
    if (!(is_folder(path) ? open_folder(viewer, path, file, err) : file_open(file, path, err)))
        return NULL;
    const struct profile_kind *kind = recognise_kind(file, err);
    if (!kind)
        file_close(file);
    return kind;
}

const struct profile_kind *viewer_read_tree(const struct viewer *viewer, const char *path,
                                            struct call_tree *tree, struct error *err)
{
    struct file file;
    const struct profile_kind *kind = viewer_open(viewer, path, &file, err);
    if (!kind)
        return NULL;
    bool ok = check_kind_options(kind, TASK_TREE, path, err) &&
              renderer_of(kind)->tree(&file, &viewer->view, tree, err);
    file_close(&file);
    return ok ? kind : NULL;
}

int viewer_finish(struct viewer *viewer, bool ok, const struct error *err)
{
    if (!ok) {
        buffer_free(&viewer->result);
        return print_error(err);
    }
    if (viewer->view.json)
        json_end_object(viewer->view.json);
    print_result(&viewer->result);
    return STATUS_OK;
}
