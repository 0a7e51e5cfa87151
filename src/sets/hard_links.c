#include "sets/hard_links.h"

#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { ENTRY_LIMIT = 500000, DEPTH_LIMIT = 64 };

struct search {
    struct stat file;
    ino_t listed_inode; /* as readdir gives it, which on overlayfs may differ from stat's */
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
        search->entries++;
        bool may_be_link = entry->d_ino == search->listed_inode;
        bool may_be_folder =
            (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && entry->d_name[0] != '.';
        if (!may_be_link && !may_be_folder)
            continue;
        char *path = format_string("%s/%s", folder[1] ? folder : "", entry->d_name);
        if (may_be_link)
            consider(search, path);
        if (may_be_folder && strcmp(path, searched) != 0)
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

static ino_t find_listed_inode(const char *path)
{
    char *folder = folder_of(path);
    DIR *listing = opendir(folder);
    free(folder);
    if (!listing)
        return 0;
    ino_t inode = 0;
    for (const struct dirent *entry; !inode && (entry = readdir(listing));)
        if (strcmp(entry->d_name, basename(path)) == 0)
            inode = entry->d_ino;
    closedir(listing);
    return inode;
}

static bool is_top_level(const char *path)
{
    return strchr(path + 1, '/') == NULL;
}

size_t find_hard_links(const char *path, string_vector *names)
{
    struct search search = {.names = names, .first = names->count};
    VECTOR_PUSH(names, copy_string(path));
    if (lstat(path, &search.file) != 0 || search.file.st_nlink < 2)
        return 0;
    search.missing = search.file.st_nlink - 1;
    search.listed_inode = find_listed_inode(path);
    char *searched = copy_string(path);
    do {
        char *folder = folder_of(searched);
        search_folder(&search, folder, searched, 0);
        free(searched);
        searched = folder;
    } while (!is_done(&search) && !is_top_level(searched) && !is_mount_point(searched));
    free(searched);
    return search.missing;
}
