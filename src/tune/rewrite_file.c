#include "tune/rewrite_file.h"

#include "base/file.h"
#include "base/output.h"
#include "base/path.h"
#include "tune/debug_output.h"
#include "tune/original.h"

#include <unistd.h>

void add_to_pattern(struct buffer *pattern, const char *text)
{
    for (; *text; text++)
        buffer_printf(pattern, "%s%c", *text == '%' ? "%" : "", *text);
}

/* Absolute, so that the profile lands in one place wherever the program runs. */
static void default_pattern(struct buffer *pattern, const char *output)
{
    char *folder = output[0] == '/' ? NULL : getcwd(NULL, 0);
    if (folder) {
        add_to_pattern(pattern, folder);
        buffer_text(pattern, "/");
    }
    add_to_pattern(pattern, output);
    buffer_string(pattern, ".profile/%m.hraw");
    free(folder);
}

/* The runtime moves a file aside if it is in the way of a profile. */
static bool check_pattern(const char *pattern, const char *input, const char *output,
                          struct error *err)
{
    return !pattern || (!is_same_file(pattern, input) && !is_same_file(pattern, output)) ||
           FAIL(err, pattern, "give the profile a name of its own",
                "the profile would take the place of a binary");
}

static bool open_input(struct rewrite *rw, const struct file *file, const char *output,
                       const struct rewrite_settings *settings, const struct listener *listener,
                       struct error *err)
{
    bool ok = rewrite_open(rw, file->path, file->data, file->size, settings, listener, err);
    if (!ok)
        point_to_original(file->path, err);
    else if (output)
        rewrite_open_spills(rw, output);
    return ok;
}

bool instrument_file(const char *input, const char *output, const char *pattern,
                     const struct rewrite_settings *settings, struct instrument_report *report,
                     const struct listener *listener, struct error *err)
{
    struct file file;
    if (!check_pattern(pattern, input, output, err) || !file_open(&file, input, err))
        return false;
    struct buffer made = {0};
    if (!pattern)
        default_pattern(&made, output);
    struct rewrite rw = {0};
    tell_progress(listener, "instrumenting %s", input);
    bool ok = check_room_for_counting(input, file.data, file.size, settings, err) &&
              open_input(&rw, &file, output, settings, listener, err) &&
              plan_debug_output(&rw, output, err) &&
              instrument_binary(&rw, pattern ? pattern : (const char *)made.data, report, err) &&
              write_rewrite(&rw, output, err);
    tell_progress_end(listener);
    rewrite_close(&rw);
    buffer_free(&made);
    file_close(&file);
    return ok;
}

/* It comes before the rewrite, which frees parts of the binary that signatures need. */
static void pack_profile(const struct binary *binary, struct edge_profile *profile,
                         struct buffer *out)
{
    describe_binary(binary, profile);
    edge_profile_write_merged(profile, out);
    signatures_free(&profile->signatures);
}

bool optimize_file(const char *input, const struct profile_request *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   const struct listener *listener, struct error *err)
{
    *report = (struct optimize_report){0};
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct rewrite rw;
    struct edge_profile profile = {0};
    struct match_report match = {0};
    struct buffer saved = {0};
    tell_progress(listener, "optimizing %s", input);
    bool ok = open_input(&rw, &file, output, settings, listener, err) &&
              read_training_data(&rw.binary, &profiles->paths, &profiles->training, &profile,
                                 &match, listener, err);
    if (ok && profiles->saved_path)
        pack_profile(&rw.binary, &profile, &saved);
    ok = ok && plan_debug_output(&rw, output, err) && optimize_binary(&rw, &profile, report, err) &&
         (!saved.size || write_whole_file(profiles->saved_path, saved.data, saved.size, err)) &&
         write_rewrite(&rw, output, err);
    report->match = match;
    buffer_free(&saved);
    tell_progress_end(listener);
    rewrite_close(&rw);
    edge_profile_free(&profile);
    file_close(&file);
    return ok;
}

bool check_saved_profile(const char *path, const char *binary, const char *output, const char *page,
                         struct error *err)
{
    if (path && (strcmp(path, "-") == 0 || is_same_file(path, binary) ||
                 is_same_file(path, output) || (page && is_same_file(path, page))))
        return FAIL(err, path, "give the profile a file of its own",
                    "the profile would take the place of another file, or of the result");
    return !path || output_check(path, err);
}

bool check_not_refused(const char *input, const struct rewrite_settings *settings,
                       struct error *err)
{
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct rewrite rw;
    bool ok = open_input(&rw, &file, NULL, settings, NULL, err);
    rewrite_close(&rw);
    file_close(&file);
    return ok;
}
