#include "process/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

/* An ordinary user may mount only inside a user namespace. The user keeps their ids there, and the
 * namespace's privileges end at the next exec. */
static bool unshare_as_ordinary_user(void)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/gid_map", group);
}

bool enter_private_mounts(void)
{
    /* As a slave, the namespace sees the system's new mounts but never passes its own back. */
    return (unshare(CLONE_NEWNS) == 0 || unshare_as_ordinary_user()) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool bind_over(const char *file, const char *path)
{
    return mount(file, path, NULL, MS_BIND, NULL) == 0;
}
