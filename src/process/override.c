#include "process/override.h"

#include "base/buffer.h"
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* A link within its folder is copied, so that libz.so.1 leads to the override for libz.so.1.2. */
static bool mirror_entry(const char *mirror, const char *folder, const char *name)
{
    char *real = format_string("%s/%s", folder, name), *copy = format_string("%s%s", mirror, real);
    char text[PATH_MAX] = "";
    bool is_local_link = readlink(real, text, sizeof text - 1) > 0 && !strchr(text, '/');
    bool ok = symlink(is_local_link ? text : real, copy) == 0 || errno == EEXIST;
    free(real);
    free(copy);
    return ok;
}

/* Turns the mirror's link to `folder`, which is "" for the root, into a folder of links. */
static bool mirror_folder(const char *mirror, const char *folder)
{
    char *copy = format_string("%s%s", mirror, folder);
    unlink(copy);
    bool is_new = mkdir(copy, 0755) == 0 && chmod(copy, 0755) == 0, ok = is_new || errno == EEXIST;
    free(copy);
    DIR *listing = is_new ? opendir(*folder ? folder : "/") : NULL;
    if (!listing)
        return ok;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        ok = mirror_entry(mirror, folder, entry->d_name);
    closedir(listing);
    return ok;
}

/* Clears the place for the file `path`, whose folders are not links. NULL on failure. */
static char *mirror_surroundings(const char *mirror, const char *path)
{
    char *folder = copy_string(path);
    bool ok = true;
    for (char *slash = folder; ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = mirror_folder(mirror, folder);
        *slash = '/';
    }
    free(folder);
    if (!ok)
        return NULL;
    char *place = format_string("%s%s", mirror, path);
    unlink(place);
    return place;
}

/* Returns what a placeholder becomes. A binary named through a link is still called by that name,
 * as it may act on it: clang++ does, and so does the python of a virtual environment. */
static char *build_mirror(struct binary_override *override, const char *binary, const char *scratch)
{
    char *mirror = format_string("%s/mirror", scratch), *named = path_as_named(binary);
    char *place = named ? mirror_surroundings(mirror, override->place) : NULL;
    char *entrance = place ? mirror_surroundings(mirror, named) : NULL;
    if (entrance && strcmp(entrance, place) != 0 && symlink(place, entrance) != 0) {
        free(entrance);
        entrance = NULL;
    }
    free(override->place);
    override->place = place;
    free(mirror);
    free(named);
    return entrance;
}

static char *replace_all(const char *text, const char *old, const char *new)
{
    struct buffer result = {0};
    for (const char *found; new && (found = strstr(text, old)); text = found + strlen(old)) {
        buffer_bytes(&result, text, (size_t)(found - text));
        buffer_text(&result, new);
    }
    buffer_string(&result, text);
    return (char *)result.data;
}

bool override_prepare(struct binary_override *override, const char *binary, char **command,
                      const char *placeholder, const char *scratch, struct error *err)
{
    *override = (struct binary_override){.place = realpath(binary, NULL)};
    if (!override->place)
        return FAIL_ERRNO(err, binary, "find it");
    for (char **argument = command; *placeholder && *argument; argument++) {
        bool has_placeholder = strstr(*argument, placeholder) != NULL;
        override->is_mirrored |= has_placeholder;
        override->filled_part_of_argument |= has_placeholder && strcmp(*argument, placeholder) != 0;
    }
    char *entrance = override->is_mirrored ? build_mirror(override, binary, scratch) : NULL;
    if (override->is_mirrored && !entrance)
        return FAIL_ERRNO(err, scratch, "make links in it");
    for (char **argument = command; *argument; argument++)
        VECTOR_PUSH(&override->command, replace_all(*argument, placeholder, entrance));
    VECTOR_PUSH(&override->command, NULL);
    free(entrance);
    return true;
}

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

/* Mounting takes a user namespace, in which the user keeps their ids. Its privileges end when the
 * command starts. */
static bool unshare_as_ordinary_user(void)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/gid_map", group);
}

bool override_place(const struct binary_override *override, const char *file)
{
    if (override->is_mirrored) {
        unlink(override->place);
        return link(file, override->place) == 0;
    }
    /* As a slave the namespace sees the system's new mounts, but never passes its own back. */
    return (unshare(CLONE_NEWNS) == 0 || unshare_as_ordinary_user()) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           mount(file, override->place, NULL, MS_BIND, NULL) == 0;
}

void override_explain(const struct binary_override *override, struct error *err)
{
    if (override->is_mirrored)
        error_set_errno(err, override->place, "link the binary under test there");
    else
        error_set(err, override->place,
                  "write {} in the command for the binary under test: `-- {} ARGUMENTS`, or for a "
                  "library `-- env LD_PRELOAD={} PROGRAM`",
                  "this system forbids the private mount namespace that puts the binary under test "
                  "at this path (%s)",
                  strerror(errno));
}

void override_free(struct binary_override *override)
{
    string_vector_free(&override->command);
    free(override->place);
}
