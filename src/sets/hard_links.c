#include "sets/hard_links.h"

#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { ENTRY_LIMIT = 500000, DEPTH_LIMIT = 64 };

struct search {
    struct stat file;
    string_vector *names;
    size_t first; /* the place of the file's own path in `names` */
    size_t missing, entries;
};

static bool is_done(const struct search *search)
{
    return search->missing == 0 || search->entries >= ENTRY_LIMIT;
}

static void consider(struct search *search, const char *path)
{
    struct stat status;
    if (strcmp(path, search->names->items[search->first]) != 0 && lstat(path, &status) == 0 &&
        status.st_dev == search->file.st_dev && status.st_ino == search->file.st_ino) {
        VECTOR_PUSH(search->names, copy_string(path));
        search->missing--;
    }
}

static bool is_mount_point(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) != 0 ||
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Looks at the folder's own files before those of its subfolders, other than `searched`. */
static void search_folder(struct search *search, const char *folder, const char *searched,
                          unsigned depth)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    string_vector subfolders = {0};
    for (const struct dirent *entry; !is_done(search) && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        search->entries++;
        char *path = format_string("%s/%s", folder[1] ? folder : "", entry->d_name);
        if (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN)
            consider(search, path);
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && strcmp(path, searched) != 0)
            VECTOR_PUSH(&subfolders, path);
        else
            free(path);
    }
    closedir(listing);
    for (size_t i = 0; i < subfolders.count && depth < DEPTH_LIMIT && !is_done(search); i++)
        if (!is_mount_point(subfolders.items[i]))
            search_folder(search, subfolders.items[i], "", depth + 1);
    string_vector_free(&subfolders);
}

size_t find_hard_links(const char *path, string_vector *names)
{
    struct search search = {.names = names, .first = names->count};
    VECTOR_PUSH(names, copy_string(path));
    if (lstat(path, &search.file) != 0)
        return 0;
    search.missing = search.file.st_nlink - 1;
    char *searched = copy_string(path);
    while (!is_done(&search) && strcmp(searched, "/") != 0 && !is_mount_point(searched)) {
        char *folder = folder_of(searched);
        search_folder(&search, folder, searched, 0);
        free(searched);
        searched = folder;
    }
    free(searched);
    return search.missing;
}
