#include "report/bundle_summary.h"

#include "base/text.h"

#include <math.h>

enum { MINOR_FILES_LISTED = 5, LOW_VISIBLE_PERCENT = 95, SMALL_FILE_SIZE = 1 << 16 };

static void add_percent(struct buffer *out, int width, double value)
{
    if (isnan(value))
        buffer_printf(out, "%*s", width + 1, "-");
    else
        buffer_printf(out, "%*.1f%%", width, value);
}

static void list_left_out(const omission_vector *left_out, struct buffer *out)
{
    size_t minor = 0;
    double unlisted_percent = 0;
    for (size_t i = 0; i < left_out->count; i++) {
        const struct omission *item = &left_out->items[i];
        if (i == 0)
            buffer_text(out, "\nCPU time  Left out\n");
        bool is_minor = strcmp(item->reason, TOO_LITTLE_TIME) == 0;
        if (is_minor && ++minor > MINOR_FILES_LISTED) {
            unlisted_percent += item->time_percent;
            continue;
        }
        add_percent(out, 7, item->time_percent);
        buffer_text(out, "  ");
        buffer_printable(out, item->name);
        buffer_text(out, ": ");
        buffer_printable(out, item->reason);
        buffer_u8(out, '\n');
    }
    if (minor > MINOR_FILES_LISTED) {
        add_percent(out, 7, unlisted_percent);
        buffer_printf(out, "  %zu more with too little time, which --json lists\n",
                      minor - MINOR_FILES_LISTED);
    }
}

static void add_caveats(const struct bundle_file *entry, struct buffer *out)
{
    if (entry->unmeasured_functions > 0)
        buffer_printf(out,
                      "%23s%.0f function%s ran without counters, and that share leaves %s out\n",
                      "", entry->unmeasured_functions, entry->unmeasured_functions == 1 ? "" : "s",
                      entry->unmeasured_functions == 1 ? "it" : "them");
    if (entry->allocator != ALLOCATOR_GLIBC)
        buffer_printf(out, "%23swith the allocator %s\n", "", ALLOCATOR_NAMES[entry->allocator]);
    /* Start-up code has no unwind records in most files, and is much of a very small one. */
    if (entry->visible_percent < LOW_VISIBLE_PERCENT && entry->file.original.size > SMALL_FILE_SIZE)
        buffer_printf(out, "%23shone sees only %.1f%% of its code\n", "", entry->visible_percent);
}

void bundle_files_text(const struct bundle *bundle, struct buffer *out)
{
    buffer_text(out, "CPU time  Optimized  Tuned file\n");
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct bundle_file *entry = &bundle->files.items[i];
        add_percent(out, 7, entry->time_percent);
        add_percent(out, 10, entry->optimized_percent);
        buffer_text(out, "  ");
        buffer_printable(out, tuned_file_path(&entry->file));
        buffer_printf(out, " (%s to %s)\n", byte_size(entry->file.original.size).text,
                      byte_size(entry->file.tuned.size).text);
        add_caveats(entry, out);
    }
    list_left_out(&bundle->left_out, out);
}

void bundle_summary_text(const struct bundle *bundle, struct buffer *out)
{
    buffer_printf(out, "Bundle of %zu tuned file%s, made by hone ", bundle->files.count,
                  plural(bundle->files.count));
    buffer_printable(out, bundle->hone_version);
    buffer_text(out, "\nCommand   ");
    for (size_t i = 0; i < bundle->command.count; i++) {
        buffer_u8(out, ' ');
        buffer_printable(out, bundle->command.items[i]);
    }
    if (bundle->measure) {
        buffer_printf(out, "\nSpeed-up   %.3fx in ", bundle->speed_up);
        buffer_printable(out, bundle->measure);
    }
    if (bundle->measure && isfinite(bundle->high))
        buffer_printf(out, " (95%% interval %.3fx to %.3fx)", bundle->low, bundle->high);
    buffer_text(out, "\n\n");
    bundle_files_text(bundle, out);
}

void bundle_file_json(const struct bundle_file *file, struct json *json)
{
    json_string(json, "path", tuned_file_path(&file->file));
    json_double(json, "time_percent", file->time_percent);
    json_double(json, "optimized_percent", file->optimized_percent);
    json_double(json, "unmeasured_functions", file->unmeasured_functions);
    json_double(json, "visible_percent", file->visible_percent);
    json_unsigned(json, "original_size", file->file.original.size);
    json_unsigned(json, "tuned_size", file->file.tuned.size);
    if (file->allocator != ALLOCATOR_GLIBC)
        json_string(json, "allocator", ALLOCATOR_NAMES[file->allocator]);
}

void bundle_left_out_json(const struct bundle *bundle, struct json *json)
{
    json_begin_array(json, "left_out");
    for (size_t i = 0; i < bundle->left_out.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", bundle->left_out.items[i].name);
        json_double(json, "time_percent", bundle->left_out.items[i].time_percent);
        json_string(json, "reason", bundle->left_out.items[i].reason);
        json_end_object(json);
    }
    json_end_array(json);
}

void bundle_summary_json(const struct bundle *bundle, struct json *json)
{
    json_string(json, "hone_version", bundle->hone_version);
    json_begin_array(json, "command");
    for (size_t i = 0; i < bundle->command.count; i++)
        json_string(json, NULL, bundle->command.items[i]);
    json_end_array(json);
    if (bundle->measure) {
        bool has_interval = isfinite(bundle->high);
        json_begin_object(json, "speed");
        json_string(json, "measure", bundle->measure);
        json_double(json, "speed_up", bundle->speed_up);
        json_double(json, "low", has_interval ? bundle->low : NAN);
        json_double(json, "high", bundle->high);
        json_end_object(json);
    }
    json_begin_array(json, "files");
    for (size_t i = 0; i < bundle->files.count; i++) {
        json_begin_object(json, NULL);
        bundle_file_json(&bundle->files.items[i], json);
        json_end_object(json);
    }
    json_end_array(json);
    bundle_left_out_json(bundle, json);
}
