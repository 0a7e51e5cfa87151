#include "base/output.h"

#include "base/inputs.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void name_temporary(struct output *out)
{
    static atomic_uint serial;
    char *folder = folder_of(out->target);
    out->temporary = format_string("%s/.hone-%d-%u", folder, getpid(), serial++);
    free(folder);
    unlink(out->temporary); /* only a killed process with our id can have left one */
    temporary_register(out->temporary);
}

static int create_unnamed(struct output *out)
{
    char *folder = folder_of(out->target);
    int fd = -1;
    /* Linking an unnamed file needs /proc. */
    if (access("/proc/self/fd", X_OK) == 0)
        fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    free(folder);
    if (fd >= 0)
        return fd;
    name_temporary(out);
    return open(out->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

static bool check_target(const char *path, struct error *err)
{
    return !is_protected_input(path) ||
           FAIL(err, path, "give the output another name", "the output would replace an input");
}

/* A private file stays private when it is written again. */
static void keep_permissions(const struct output *out)
{
    struct stat old;
    if (lstat(out->target, &old) == 0 && S_ISREG(old.st_mode) && old.st_uid == geteuid())
        fchmod(out->fd, (old.st_mode & DEFFILEMODE) | S_IRUSR | S_IWUSR);
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static bool is_special_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool output_open(struct output *out, const char *path, struct error *err)
{
    *out = (struct output){.path = path, .fd = -1};
    if (is_standard_output(path)) {
        fflush(stdout);
        out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (is_special_file(path)) {
        out->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else if (!check_target(path, err)) {
        return false;
    } else {
        /* A link is replaced, not followed. */
        out->target = copy_string(path);
        out->fd = create_unnamed(out);
        if (out->fd >= 0)
            keep_permissions(out);
    }
    if (out->fd >= 0)
        return true;
    error_set_errno(err, path, "create it");
    output_discard(out);
    return false;
}

void output_write(struct output *out, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !out->write_errno;) {
        ssize_t written = write(out->fd, (const char *)data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            out->write_errno = errno;
    }
}

struct spill *spill_for_output(const char *path)
{
    if (is_standard_output(path) || is_special_file(path))
        return spill_open(getenv("TMPDIR") ?: "/tmp");
    char *folder = folder_of(path);
    struct spill *spill = spill_open(folder);
    free(folder);
    return spill;
}

void output_write_spill(struct output *out, struct spill *spill, const void *data, size_t size)
{
    int fd = spill_file_of(spill, data);
    if (fd >= 0 && out->target && !out->temporary) {
        if (ftruncate(fd, (off_t)size) != 0 || dup3(fd, out->fd, O_CLOEXEC) < 0)
            out->write_errno = errno;
        keep_permissions(out);
        return;
    }
    for (size_t done = 0; done < size; done += SPILL_STEP) {
        spill_visit(spill, SPILL_STEP);
        output_write(out, (const char *)data + done, MINIMUM(size - done, SPILL_STEP));
    }
}

static bool publish(struct output *out)
{
    if (!out->temporary) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", out->fd);
        name_temporary(out);
        if (linkat(AT_FDCWD, link, AT_FDCWD, out->temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
    }
    int fd = out->fd;
    out->fd = -1;
    return close(fd) == 0 && rename(out->temporary, out->target) == 0;
}

bool output_commit(struct output *out, struct error *err)
{
    if (out->target && !check_target(out->path, err)) {
        output_discard(out);
        return false;
    }
    errno = out->write_errno;
    bool ok = !out->write_errno && (!out->target || publish(out));
    if (!ok)
        error_set_errno(err, out->path, "write it");
    output_discard(out);
    return ok;
}

void output_discard(struct output *out)
{
    if (out->fd >= 0)
        close(out->fd);
    if (out->temporary)
        temporary_remove(out->temporary);
    free(out->temporary);
    free(out->target);
    *out = (struct output){.fd = -1};
}

bool output_check(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true; /* opening and closing it would end its reader */
    struct output trial;
    bool ok = output_open(&trial, path, err);
    output_discard(&trial);
    return ok;
}

bool write_whole_file(const char *path, const void *data, size_t size, struct error *err)
{
    struct output out;
    if (!output_open(&out, path, err))
        return false;
    output_write(&out, data, size);
    return output_commit(&out, err);
}
