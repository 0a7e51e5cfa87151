/* Each name is opened once, and its content, its rights and its folder are all reached through
 * those descriptors. A path that someone swaps for a link meanwhile cannot redirect the work. */
#include "sets/replace.h"

#include "base/path.h"
#include "base/rights.h"
#include "sets/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct name {
    const char *path, *base;
    char temporary[DIGEST_LENGTH + 8]; /* in the same folder, and the same on every call */
    int folder, fd;
    struct stat status;
    enum { HOLDS_OTHER, HOLDS_OLD, HOLDS_NEW } holds;
};

static bool is_absence(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

static bool open_name(struct name *name, const char *path, const struct fingerprint *old,
                      const struct fingerprint *new, struct error *err)
{
    char *folder = folder_of(path);
    *name = (struct name){.path = path, .base = basename(path), .fd = -1};
    snprintf(name->temporary, sizeof name->temporary, ".hone-%s", digest_of_text(path).text);
    name->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(folder);
    if (name->folder >= 0) {
        unlinkat(name->folder, name->temporary, 0);
        name->fd = openat(name->folder, name->base, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    }
    if (name->fd < 0 || fstat(name->fd, &name->status) != 0)
        return is_absence(errno) || FAIL_ERRNO(err, path, "open it");
    uint64_t size = (uint64_t)name->status.st_size;
    if (!S_ISREG(name->status.st_mode) || (size != old->size && size != new->size))
        return true;
    struct fingerprint found;
    if (!fingerprint_open_file(name->fd, &found))
        return FAIL_ERRNO(err, path, "read it");
    name->holds = fingerprints_match(&found, new)   ? HOLDS_NEW
                  : fingerprints_match(&found, old) ? HOLDS_OLD
                                                    : HOLDS_OTHER;
    return true;
}

static void close_name(const struct name *name)
{
    if (name->fd >= 0)
        close(name->fd);
    if (name->folder >= 0)
        close(name->folder);
}

static bool give_rights(const struct name *name, int fd, struct error *err)
{
    struct buffer lost = {0};
    bool ok = copy_rights(name->fd, fd, true, &lost) ||
              FAIL(err, name->path, "it was left as it is; `hone run` replaces no file",
                   "a new file in its place would lack %s", (const char *)lost.data);
    buffer_free(&lost);
    return ok;
}

static bool fill_temporary(const struct name *name, int fd, const char *source,
                           const struct fingerprint *new, struct error *err)
{
    int from = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (from < 0)
        return FAIL_ERRNO(err, source, "open it");
    struct fingerprint copied;
    bool ok = (copy_content(from, fd) && fingerprint_open_file(fd, &copied)) ||
              FAIL_ERRNO(err, name->path, "write its replacement");
    close(from);
    if (ok && !fingerprints_match(&copied, new))
        return FAIL(err, source, "reinstall the file's package to get the original back",
                    "this copy is damaged, so %s was left as it is", name->path);
    const struct timespec times[] = {name->status.st_atim, name->status.st_mtim};
    return ok && give_rights(name, fd, err) &&
           ((futimens(fd, times) == 0 && fsync(fd) == 0) ||
            FAIL_ERRNO(err, name->path, "write its replacement"));
}

static bool write_temporary(const struct name *name, const char *source,
                            const struct fingerprint *new, struct error *err)
{
    int fd = openat(name->folder, name->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, name->path, "replace it");
    bool ok = fill_temporary(name, fd, source, new, err);
    close(fd);
    return ok;
}

/* A package manager may have replaced the file while its replacement was being written. */
static bool rename_if_unchanged(const struct name *name, struct error *err)
{
    struct stat now;
    if (fstatat(name->folder, name->base, &now, AT_SYMLINK_NOFOLLOW) != 0 ||
        now.st_ino != name->status.st_ino || now.st_size != name->status.st_size ||
        now.st_mtim.tv_sec != name->status.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != name->status.st_mtim.tv_nsec)
        return FAIL(err, name->path, "run the command again", "it changed while hone was at work");
    if (renameat(name->folder, name->temporary, name->folder, name->base) != 0)
        return FAIL_ERRNO(err, name->path, "replace it");
    fsync(name->folder);
    return true;
}

static bool have_same_owner_and_mode(const struct name *a, const struct name *b)
{
    return a->status.st_mode == b->status.st_mode && a->status.st_uid == b->status.st_uid &&
           a->status.st_gid == b->status.st_gid;
}

/* `done` is a name that has the new content already, or NULL. */
static bool replace_name(const struct name *name, const struct name *done, const char *source,
                         const struct fingerprint *new, struct error *err)
{
    bool ok = done ? linkat(done->folder, done->base, name->folder, name->temporary, 0) == 0 ||
                         FAIL_ERRNO(err, name->path, "link its replacement")
                   : write_temporary(name, source, new, err);
    ok = ok && rename_if_unchanged(name, err);
    if (!ok)
        unlinkat(name->folder, name->temporary, 0);
    return ok;
}

bool replace_content(const string_vector *paths, const struct fingerprint *old,
                     const struct fingerprint *new, const char *source, size_t *replaced,
                     struct error *err)
{
    struct name *names = ALLOCATE(struct name, paths->count);
    const struct name *done = NULL;
    size_t opened = 0;
    bool ok = true;
    for (; ok && opened < paths->count; opened++) {
        ok = open_name(&names[opened], paths->items[opened], old, new, err);
        if (!done && names[opened].holds == HOLDS_NEW)
            done = &names[opened];
    }
    *replaced = 0;
    for (size_t i = 0; ok && i < opened; i++) {
        if (names[i].holds != HOLDS_OLD)
            continue;
        /* A package may have changed the rights of some names only. */
        if (done && !have_same_owner_and_mode(done, &names[i]))
            done = NULL;
        ok = replace_name(&names[i], done, source, new, err);
        *replaced += ok;
        done = done ?: &names[i];
    }
    for (size_t i = 0; i < opened; i++)
        close_name(&names[i]);
    free(names);
    return ok;
}
