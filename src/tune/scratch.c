/* The folder under TMPDIR that holds every version of the targets, the profiles and the outputs. */
#include "tune/steps.h"

#include "base/rights.h"
#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

char *scratch_path(struct tuning *t, const char *format, ...)
{
    char name[NAME_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    char *path = format_string("%s/%s", t->folder, name);
    char *kept = arena_string(&t->paths, path, strlen(path));
    free(path);
    return kept;
}

bool is_in_scratch(const struct tuning *t, const char *path)
{
    return t->scratch && strncmp(path, t->scratch, strlen(t->scratch)) == 0;
}

/* A server that root starts may change to another user, who must then reach the binaries and write
 * profiles. Others may pass through the folders but not list them, and the inner name is secret. */
static bool open_to_other_users(struct tuning *t, struct error *err)
{
    bool is_shared = geteuid() == 0;
    for (size_t i = 0; i < t->request->binaries.count; i++)
        is_shared = is_shared && !grants_privileges(t->request->binaries.items[i]);
    return !is_shared || (chmod(t->folder, 0711) == 0 && chmod(t->scratch, 0711) == 0) ||
           FAIL_ERRNO(err, t->folder, "set its mode");
}

bool make_scratch(struct tuning *t, struct error *err)
{
    if (!(t->folder = t->scratch = temporary_folder(err)))
        return false;
    struct statvfs system;
    if (!t->request->in_place && statvfs(t->scratch, &system) == 0 && (system.f_flag & ST_NOEXEC))
        return FAIL(err, t->scratch, "set TMPDIR to a folder that allows it",
                    "its file system does not let programs run");
    if (!(t->folder = mkdtemp(scratch_path(t, "XXXXXX"))))
        return FAIL_ERRNO(err, t->scratch, "make a folder in it");
    for (enum version version = 0; version < VERSION_COUNT; version++)
        t->outputs[version] = scratch_path(t, "%s.stdout", VERSION_NAMES[version]);
    t->first_output = scratch_path(t, "first.stdout");
    t->errors_path = t->request->shows_errors ? NULL : scratch_path(t, "stderr");
    return open_to_other_users(t, err) && replay_open(&t->input, t->folder, err);
}

/* Reserving the space, unlike asking for the free space, takes quotas into account. */
bool check_room(struct tuning *t, uint64_t size, struct error *err)
{
    char *path = format_string("%s/room", t->folder);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int code = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)size);
    if (fd >= 0)
        close(fd);
    unlink(path);
    free(path);
    return (code != ENOSPC && code != EDQUOT) ||
           FAIL(err, t->scratch, FULL_SCRATCH_REMEDY,
                "the temporary folder is full, so profiles and output cannot be kept (%s)",
                strerror(code));
}
