#include "report/refresh_result.h"

#include "base/text.h"
#include "merge/training_data.h"
#include "report/match_summary.h"

static const char *const OUTCOMES[] = {
    [REFRESH_CURRENT] = "current",
    [REFRESH_DONE] = "refreshed",
    [REFRESH_MISSING] = "missing",
    [REFRESH_FAILED] = "failed",
};

static void write_json(const refreshed_vector *files, struct json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "files");
    for (size_t i = 0; i < files->count; i++) {
        const struct refreshed_file *file = &files->items[i];
        json_begin_object(json, NULL);
        json_string(json, "path", file->path);
        if (file->former_path)
            json_string(json, "former_path", file->former_path);
        json_string(json, "status", OUTCOMES[file->outcome]);
        json_bool(json, "installed", file->is_installed);
        match_report_json(&file->match, json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void add_line(const struct refreshed_file *file, struct buffer *out)
{
    buffer_printf(out, "%-10s ", OUTCOMES[file->outcome]);
    buffer_printable(out, file->path);
    buffer_printf(out, "  (%s", file->is_installed ? "installed" : "not installed");
    if (file->former_path) {
        buffer_text(out, "; it was ");
        buffer_printable(out, basename(file->former_path));
    }
    if (file->match.functions > 0)
        buffer_printf(out, "; %.1f%% of its profile matched",
                      100 * matched_share(&file->match.executed));
    buffer_text(out, is_worn_out(&file->match) ? ", so training again would pay)\n" : ")\n");
}

void describe_refresh(const refreshed_vector *files, bool as_json, struct buffer *out)
{
    if (as_json)
        write_json(files, &(struct json){.out = out});
    for (size_t i = 0; !as_json && i < files->count; i++)
        add_line(&files->items[i], out);
}
