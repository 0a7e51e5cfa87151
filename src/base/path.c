#include "base/path.h"

#include "base/file.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

char *folder_of(const char *path)
{
    char *copy = copy_string(path);
    char *folder = copy_string(dirname(copy));
    free(copy);
    return folder;
}

char *path_beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return format_string("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

char *path_as_named(const char *path)
{
    char *folder = folder_of(path), *name = copy_string(path);
    char *real = realpath(folder, NULL);
    char *whole = real ? format_string("%s/%s", real[1] ? real : "", basename(name)) : NULL;
    free(folder);
    free(name);
    free(real);
    return whole;
}

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    char *whole_a = path_as_named(a), *whole_b = path_as_named(b);
    bool is_same = whole_a && whole_b && strcmp(whole_a, whole_b) == 0;
    free(whole_a);
    free(whole_b);
    return is_same;
}

static bool is_program(const char *path)
{
    return access(path, X_OK) == 0 && !is_folder(path);
}

char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? copy_string(name) : NULL;
    for (const char *folders = getenv("PATH") ?: "/bin:/usr/bin"; folders;) {
        int length = (int)strcspn(folders, ":");
        char *path = format_string("%.*s%s%s", length, folders, length ? "/" : "", name);
        if (is_program(path))
            return path;
        free(path);
        folders = folders[length] ? folders + length + 1 : NULL;
    }
    return NULL;
}

bool make_folders(const char *path, unsigned mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT || !strchr(path, '/'))
        return false;
    char *parent = folder_of(path);
    bool ok = make_folders(parent, mode) && (mkdir(path, mode) == 0 || errno == EEXIST);
    free(parent);
    return ok;
}
