#include "tune/rewrite_file.h"

#include "base/file.h"
#include "base/path.h"
#include "merge/training_data.h"
#include "tune/binary_output.h"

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
    struct rewrite rw;
    tell_progress(listener, "instrumenting %s", input);
    bool ok = rewrite_open(&rw, input, file.data, file.size, settings, listener, err) &&
              instrument_binary(&rw, pattern ? pattern : (const char *)made.data, report, err) &&
              write_binary(input, output, rw.output.data, rw.output.size, listener, err);
    tell_progress_end(listener);
    rewrite_close(&rw);
    buffer_free(&made);
    file_close(&file);
    return ok;
}

bool optimize_file(const char *input, const const_string_vector *profiles, const char *output,
                   const struct rewrite_settings *settings, struct optimize_report *report,
                   const struct listener *listener, struct error *err)
{
    *report = (struct optimize_report){0};
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct rewrite rw;
    struct edge_profile profile = {0};
    tell_progress(listener, "optimizing %s", input);
    bool ok = rewrite_open(&rw, input, file.data, file.size, settings, listener, err) &&
              read_training_data(&rw.binary, profiles, &profile, listener, err) &&
              optimize_binary(&rw, &profile, report, err) &&
              write_binary(input, output, rw.output.data, rw.output.size, listener, err);
    tell_progress_end(listener);
    rewrite_close(&rw);
    edge_profile_free(&profile);
    file_close(&file);
    return ok;
}

bool check_not_refused(const char *input, const struct rewrite_settings *settings,
                       struct error *err)
{
    struct file file;
    if (!file_open(&file, input, err))
        return false;
    struct rewrite rw;
    bool ok = rewrite_open(&rw, input, file.data, file.size, settings, NULL, err);
    rewrite_close(&rw);
    file_close(&file);
    return ok;
}
