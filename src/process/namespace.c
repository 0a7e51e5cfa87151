#include "process/namespace.h"

#include "base/file.h"
#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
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

/* A user namespace may not clear the flags that the mount already has. */
bool bind_read_only(const char *folder, const char *path)
{
    struct statvfs system;
    if (!bind_over(folder, path) || statvfs(path, &system) != 0)
        return false;
    unsigned long kept = system.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
    return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL) == 0;
}

/* `old` is the folder that the stand-in covers. An entry that has just been removed is skipped. */
static bool show_entry(int old, const char *parent, const char *name)
{
    char *source = format_string("/proc/self/fd/%d/%s", old, name);
    char *path = format_string("%s/%s", parent, name), target[PATH_MAX] = {0};
    struct stat status;
    bool ok = true;
    if (readlink(source, target, sizeof target - 1) >= 0)
        ok = symlink(target, path) == 0;
    else if (stat(source, &status) == 0)
        ok = (S_ISDIR(status.st_mode) ? mkdir(path, 0) : mknod(path, S_IFREG, 0)) == 0 &&
             mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
    free(path);
    free(source);
    return ok;
}

/* Only this process can write to the stand-in, by privileges that end at the next exec. */
static bool cover_with_stand_in(const char *parent)
{
    DIR *old = opendir(parent);
    bool ok = old && mount("none", parent, "tmpfs", MS_NOSUID | MS_NODEV, "mode=555") == 0;
    for (const struct dirent *entry; ok && (entry = readdir(old));)
        ok = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
             show_entry(dirfd(old), parent, entry->d_name);
    if (old)
        closedir(old);
    return ok;
}

static char *nearest_existing_parent(const char *folder)
{
    char *parent = folder_of(folder);
    if (is_folder(parent))
        return parent;
    char *nearest = nearest_existing_parent(parent);
    free(parent);
    return nearest;
}

bool make_mount_point(const char *folder)
{
    mode_t mask = umask(022);
    bool ok = make_folders(folder, 0755);
    if (!ok) {
        char *parent = nearest_existing_parent(folder);
        ok = cover_with_stand_in(parent) && make_folders(folder, 0755);
        free(parent);
    }
    umask(mask);
    return ok;
}
