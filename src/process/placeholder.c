#include "process/placeholder.h"

#include "base/buffer.h"
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A link within its folder is copied, so that libz.so.1 leads to the version under test of
 * libz.so.1.2. */
static bool mirror_entry(const char *root, const char *folder, const char *name)
{
    char *real = format_string("%s/%s", folder, name), *copy = format_string("%s%s", root, real);
    char text[PATH_MAX] = "";
    bool is_local_link = readlink(real, text, sizeof text - 1) > 0 && !strchr(text, '/');
    bool ok = symlink(is_local_link ? text : real, copy) == 0 || errno == EEXIST;
    free(real);
    free(copy);
    return ok;
}

/* Turns the mirror's link to `folder`, which is "" for the root, into a folder of links. */
static bool mirror_folder(const char *root, const char *folder)
{
    char *copy = format_string("%s%s", root, folder);
    unlink(copy);
    bool is_new = mkdir(copy, 0755) == 0 && chmod(copy, 0755) == 0, ok = is_new || errno == EEXIST;
    free(copy);
    DIR *listing = is_new ? opendir(*folder ? folder : "/") : NULL;
    if (!listing)
        return ok;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        ok = mirror_entry(root, folder, entry->d_name);
    closedir(listing);
    return ok;
}

/* Clears the place for the file `path`, whose folders are not links. NULL on failure. */
static char *mirror_surroundings(const char *root, const char *path)
{
    char *folder = copy_string(path);
    bool ok = true;
    for (char *slash = folder; ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = mirror_folder(root, folder);
        *slash = '/';
    }
    free(folder);
    if (!ok)
        return NULL;
    char *place = format_string("%s%s", root, path);
    unlink(place);
    return place;
}

/* Returns what a placeholder becomes. A binary named through a link is still called by that name,
 * as it may act on it: clang++ does, and so does the python of a virtual environment. */
static char *make_links(struct mirror *mirror, const char *binary, const char *scratch)
{
    char *root = format_string("%s/mirror", scratch), *named = path_as_named(binary);
    char *place = named ? mirror_surroundings(root, mirror->place) : NULL;
    char *entrance = place ? mirror_surroundings(root, named) : NULL;
    if (entrance && strcmp(entrance, place) != 0 && symlink(place, entrance) != 0) {
        free(entrance);
        entrance = NULL;
    }
    free(mirror->place);
    mirror->place = place;
    free(root);
    free(named);
    return entrance;
}

static char *replace_all(const char *text, const char *old, const char *new)
{
    struct buffer result = {0};
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
        buffer_bytes(&result, text, (size_t)(found - text));
        buffer_text(&result, new);
    }
    buffer_string(&result, text);
    return (char *)result.data;
}

bool has_placeholder(char *const *command, const char *placeholder)
{
    for (; *placeholder && *command; command++)
        if (strstr(*command, placeholder))
            return true;
    return false;
}

bool mirror_build(struct mirror *mirror, const char *binary, char *const *command,
                  const char *placeholder, const char *scratch, struct error *err)
{
    *mirror = (struct mirror){.place = realpath(binary, NULL)};
    if (!mirror->place)
        return FAIL_ERRNO(err, binary, "find it");
    char *entrance = make_links(mirror, binary, scratch);
    if (!entrance)
        return FAIL_ERRNO(err, scratch, "make links in it");
    for (; *command; command++) {
        mirror->filled_part_of_argument |=
            strstr(*command, placeholder) && strcmp(*command, placeholder) != 0;
        VECTOR_PUSH(&mirror->command, replace_all(*command, placeholder, entrance));
    }
    VECTOR_PUSH(&mirror->command, NULL);
    free(entrance);
    return true;
}

bool mirror_place(const struct mirror *mirror, const char *file, struct error *err)
{
    unlink(mirror->place);
    return link(file, mirror->place) == 0 ||
           FAIL_ERRNO(err, mirror->place, "link the binary under test there");
}

void mirror_free(struct mirror *mirror)
{
    string_vector_free(&mirror->command);
    free(mirror->place);
}
