#include "report/file_status.h"

#include "base/text.h"
#include "report/json.h"

static const struct {
    const char *status, *detail;
} STATES[] = {
    [FILE_ORIGINAL] = {"current", "not installed"},
    [FILE_TUNED] = {"current", "installed"},
    [FILE_OUTDATED] = {"outdated", "it has changed since it was tuned"},
    [FILE_MISSING] = {"missing", "there is no such file"},
    [FILE_COPY_MISSING] = {"missing", "the bundle's copy is gone or damaged"},
    [FILE_INTERRUPTED] = {"training", "if no `hone tune --in-place` is running, run `hone "
                                      "uninstall --all` or `hone install --reapply`"},
};

static void add_line(const struct file_status *file, enum status_wording wording,
                     struct buffer *out)
{
    bool is_action = wording != WORDING_STATUS;
    const char *label = !is_action                   ? STATES[file->state].status
                        : !is_current(file->state)   ? "left"
                        : wording == WORDING_INSTALL ? "installed"
                                                     : "restored";
    buffer_printf(out, "%-10s ", label);
    buffer_printable(out, file->path);
    if (!is_action || !is_current(file->state))
        buffer_printf(out, "  (%s)", STATES[file->state].detail);
    if (file->bundle) {
        buffer_text(out, "  from ");
        buffer_printable(out, file->bundle);
    }
    buffer_u8(out, '\n');
}

static void write_json(const status_vector *list, struct json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "files");
    for (size_t i = 0; i < list->count; i++) {
        const struct file_status *file = &list->items[i];
        json_begin_object(json, NULL);
        json_string(json, "path", file->path);
        json_string(json, "status", STATES[file->state].status);
        json_bool(json, "installed", file->state == FILE_TUNED);
        if (file->bundle)
            json_string(json, "bundle", file->bundle);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void describe_file_status(const status_vector *list, enum status_wording wording, bool as_json,
                          struct buffer *out)
{
    if (as_json)
        write_json(list, &(struct json){.out = out});
    for (size_t i = 0; !as_json && i < list->count; i++)
        add_line(&list->items[i], wording, out);
}
