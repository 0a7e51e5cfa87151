#include "base/rights.h"

#include "base/memory.h"

#include <errno.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char CAPABILITIES[] = "security.capability", ACL[] = "system.posix_acl_access";

static void add_loss(struct buffer *lost, const char *what, const char *name, const char *why)
{
    buffer_printf(lost, "%s%s%s (%s)", lost->size ? ", " : "", what, name, why);
}

/* A signature of the old content would make the kernel reject the new. */
static bool signs_content(const char *name)
{
    return strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0;
}

static void copy_attribute(int from, int to, const char *name, struct buffer *lost)
{
    char *value = allocate(XATTR_SIZE_MAX, 1);
    ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
    if (signs_content(name)) {
        add_loss(lost, "the attribute ", name, "it signs the old content");
    } else if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) != 0) {
        if (strcmp(name, CAPABILITIES) == 0)
            add_loss(lost, "the capabilities", "", strerror(errno));
        else
            add_loss(lost, "the attribute ", name, strerror(errno));
    }
    free(value);
}

/* The access control list comes last, because it may take away the right to set the others. */
static void copy_attributes(int from, int to, struct buffer *lost)
{
    char *names = allocate(XATTR_LIST_MAX + 1, 1);
    ssize_t size = flistxattr(from, names, XATTR_LIST_MAX);
    bool has_acl = false;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        if (strcmp(names + at, ACL) == 0)
            has_acl = true;
        else
            copy_attribute(from, to, names + at, lost);
    }
    if (has_acl)
        copy_attribute(from, to, ACL, lost);
    else
        fremovexattr(to, ACL); /* one that the folder gave it */
    free(names);
}

bool copy_rights(int from, int to, bool with_owner, struct buffer *lost)
{
    size_t lost_before = lost->size;
    struct stat old, new;
    if (fstat(from, &old) != 0 || fstat(to, &new) != 0) {
        add_loss(lost, "the owner and mode", "", strerror(errno));
        return false;
    }
    /* The owner goes first, because chown clears set-id bits and capabilities. */
    if (with_owner && (old.st_uid != new.st_uid || old.st_gid != new.st_gid) &&
        (fchown(to, old.st_uid, old.st_gid) != 0 || fstat(to, &new) != 0))
        add_loss(lost, "the owner and group", "", strerror(errno));
    mode_t mode = old.st_mode & ALLPERMS;
    if (mode & S_ISUID && old.st_uid != new.st_uid) {
        mode &= ~(mode_t)S_ISUID;
        add_loss(lost, "the set-user-ID bit", "", "the new file has another owner");
    }
    if (mode & S_ISGID && old.st_gid != new.st_gid) {
        mode &= ~(mode_t)S_ISGID;
        add_loss(lost, "the set-group-ID bit", "", "the new file has another group");
    }
    fchmod(to, S_IRUSR | S_IWUSR);
    copy_attributes(from, to, lost);
    if (fchmod(to, mode) != 0)
        add_loss(lost, "the mode", "", strerror(errno));
    return lost->size == lost_before;
}

bool grants_privileges(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           (status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, CAPABILITIES, NULL, 0) > 0);
}
