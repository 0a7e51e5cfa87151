#include "tune/binary_output.h"

#include "base/file.h"
#include "base/inputs.h"
#include "base/output.h"
#include "base/path.h"
#include "base/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path_of_input(const char *original)
{
    return strcmp(original, "-") == 0 ? "/dev/stdin" : original;
}

static bool replaces_original(const char *original, const char *output)
{
    return strcmp(output, "-") != 0 && strcmp(output, "/dev/stdout") != 0 &&
           is_regular_file(output) && is_same_file(path_of_input(original), output);
}

bool check_binary_output(const char *original, const char *output, struct error *err)
{
    if (replaces_original(original, output))
        inputs_release(output);
    return output_check(output, err);
}

static bool have_same_content(const char *a, const char *b)
{
    struct file first = {0}, second = {0};
    struct error unread;
    bool is_same = is_regular_file(b) && file_open(&first, a, &unread) &&
                   file_open(&second, b, &unread) && first.size == second.size &&
                   memcmp(first.data, second.data, first.size) == 0;
    file_close(&first);
    file_close(&second);
    return is_same;
}

/* Returns the name of the backup, or NULL on failure. An earlier backup with the same content
 * serves again, unless it is only a symbolic link. */
static char *keep_original(const char *path, struct error *err)
{
    for (unsigned number = 0;; number++) {
        char *name =
            number ? format_string("%s.orig.%u", path, number) : format_string("%s.orig", path);
        struct stat status;
        if (lstat(name, &status) != 0) {
            /* Some file systems have no hard links. */
            if (link(path, name) == 0 || copy_binary(path, name, path, NULL, err))
                return name;
            free(name);
            return NULL;
        }
        if (S_ISREG(status.st_mode) && have_same_content(path, name))
            return name;
        free(name);
    }
}

static void give_rights(const char *original, const struct output *out, bool with_owner,
                        struct buffer *lost)
{
    int fd = open(path_of_input(original), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        buffer_printf(lost, "the mode and extended attributes (%s)", strerror(errno));
        return;
    }
    copy_rights(fd, out->fd, with_owner, lost);
    close(fd);
}

bool write_binary(const char *original, const char *output, struct spill *spill, const void *data,
                  size_t size, const struct listener *listener, struct error *err)
{
    bool is_in_place = replaces_original(original, output);
    if (is_in_place)
        inputs_release(output);
    struct output out;
    if (!output_open(&out, output, err))
        return false;
    output_write_spill(&out, spill, data, size);
    struct buffer lost = {0};
    if (out.target)
        give_rights(original, &out, is_in_place, &lost);
    char *backup = NULL;
    bool ok = !is_in_place || out.write_errno || (backup = keep_original(output, err)) != NULL;
    ok = ok && output_commit(&out, err);
    output_discard(&out);
    if (ok && backup)
        tell_note(listener, "the output replaces its input; the original is kept as %s", backup);
    if (ok && lost.size)
        tell_warning(listener, "%s did not get all of the original's rights; it lacks %s", output,
                     (const char *)lost.data);
    buffer_free(&lost);
    free(backup);
    return ok;
}

bool copy_binary(const char *original, const char *output, const char *source,
                 const struct listener *listener, struct error *err)
{
    struct file file;
    bool ok = file_open(&file, source, err) &&
              write_binary(original, output, NULL, file.data, file.size, listener, err);
    file_close(&file);
    return ok;
}
