#include "tune/debug_output.h"

#include "base/inputs.h"
#include "base/output.h"
#include "base/path.h"
#include "elf/sections.h"
#include "tune/binary_output.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_stream(const char *output)
{
    struct stat status;
    return strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0 ||
           (stat(output, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Only the debug file of an earlier output is replaced. */
static bool is_free(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode) || is_protected_input(path))
        return false;
    struct file file = {0};
    struct image image;
    struct error unread;
    bool is_earlier = file_open(&file, path, &unread) &&
                      image_parse_debug_file(&image, path, file.data, file.size, &unread) &&
                      image_section(&image, SECTION_CODE) &&
                      image_section(&image, SECTION_CODE)->sh_type == SHT_NOBITS;
    file_close(&file);
    if (is_earlier)
        inputs_release(path);
    return is_earlier;
}

/* NULL on failure. */
static char *choose_destination(const char *output, struct error *err)
{
    char *path = format_string("%s.debug", output);
    if (!is_free(path)) {
        free(path);
        path = format_string("%s.hone.debug", output);
    }
    if (is_free(path))
        return path;
    error_set(err, path, "move it away, or give the output another name",
              "it is in the way of the output's debug file");
    free(path);
    return NULL;
}

/* Nearly all of Debian's files have a link, by build id, to a package that few install. */
static void tell_of_lost_link(const struct rewrite *rw)
{
    const struct image *input = &rw->binary.image;
    const char *name = image_debug_link(input, &(uint32_t){0});
    bool is_from_package = name && strspn(name, "0123456789abcdef") > 32;
    if (name && !is_from_package && !image_has_dwarf(input))
        tell_note(rw->settings->debug_listener ?: rw->listener,
                  "%s links to %s, which was not found or not used, so the output has no debug "
                  "information; --debug-file names it",
                  input->path, name);
}

bool plan_debug_output(struct rewrite *rw, const char *output, struct error *err)
{
    const struct rewrite_settings *settings = rw->settings;
    const char *final = settings->final_output ?: output;
    bool is_named = settings->debug_output == DEBUG_NAMED_BY_OUTPUT && !is_stream(final);
    if (!rw->binary.debug.path) {
        tell_of_lost_link(rw);
        rw->debug_destination = is_named ? copy_string(final) : NULL;
        return true;
    }
    rw->makes_debug_file = is_named || settings->debug_output == DEBUG_NAMED_BY_BUILD_ID;
    return !is_named || (rw->debug_destination = choose_destination(final, err));
}

/* Several outputs for one final place may wait in a folder, so each has its own name there. */
static char *staged_debug_path(const char *output)
{
    return format_string("%s.debug", output);
}

/* The caller frees it. */
static char *debug_path_of(const struct rewrite *rw, const char *output)
{
    return rw->settings->final_output && rw->debug_destination
               ? staged_debug_path(output)
               : path_beside(output, (const char *)rw->output.debug.link.data);
}

/* The binary goes first: if it cannot be written, an earlier one keeps its debug file. The debug
 * file is as private as `model`. */
static bool write_pair(const char *original, const char *output, struct spill *spill,
                       const void *binary, size_t size, const char *debug_path, struct cursor debug,
                       const char *model, const struct listener *listener, struct error *err)
{
    struct output out;
    if (!output_open(&out, debug_path, err))
        return false;
    struct stat status;
    if (stat(model, &status) == 0)
        fchmod(out.fd, (status.st_mode & (S_IRGRP | S_IROTH)) | S_IRUSR | S_IWUSR);
    output_write(&out, debug.data, debug.size);
    bool ok =
        (out.write_errno || write_binary(original, output, spill, binary, size, listener, err)) &&
        output_commit(&out, err);
    output_discard(&out);
    if (ok)
        tell_note(listener, "the output's debug information is in %s", debug_path);
    return ok;
}

bool write_rewrite(const struct rewrite *rw, const char *output, struct error *err)
{
    const struct extension *made = &rw->output;
    const char *input = rw->binary.image.path;
    if (!rw->makes_debug_file) {
        if (rw->binary.debug.path)
            tell_note(rw->listener, "%s is not a file, so it gets no debug file", output);
        return write_binary(input, output, made->spill, made->data, made->size, rw->listener, err);
    }
    char *path = debug_path_of(rw, output);
    bool ok = write_pair(input, output, made->spill, made->data, made->size, path,
                         cursor_make(made->debug.file.data, made->debug.file.size),
                         rw->binary.debug.path, rw->listener, err);
    free(path);
    return ok;
}

bool copy_with_debug_file(const char *original, const char *output, const char *source,
                          const struct listener *listener, struct error *err)
{
    struct file binary = {0}, debug = {0};
    struct image image;
    uint32_t checksum;
    char *from = staged_debug_path(source), *to = NULL;
    bool ok = file_open(&binary, source, err) &&
              image_parse(&image, source, binary.data, binary.size, err);
    const char *name = ok ? image_debug_link(&image, &checksum) : NULL;
    if (name) {
        to = path_beside(output, name);
        ok = file_open(&debug, from, err) &&
             write_pair(original, output, NULL, binary.data, binary.size, to,
                        cursor_make(debug.data, debug.size), from, listener, err);
    } else if (ok) {
        ok = write_binary(original, output, NULL, binary.data, binary.size, listener, err);
    }
    file_close(&debug);
    file_close(&binary);
    free(to);
    free(from);
    return ok;
}
