#include "sets/successor.h"

#include "base/path.h"
#include "elf/image.h"

#include <dirent.h>
#include <sys/stat.h>

/* Takes the path, and returns it unless it is NULL, no regular file, or already in the bundle. */
static char *keep_if_new(const struct bundle *bundle, char *path)
{
    bool is_new = path && is_regular_file(path);
    for (size_t i = 0; is_new && i < bundle->files.count; i++)
        is_new = strcmp(tuned_file_path(&bundle->files.items[i].file), path) != 0;
    if (is_new)
        return path;
    free(path);
    return NULL;
}

static char *follow_soname(const char *folder, const char *library)
{
    struct file file = {0};
    struct image image;
    struct error unread;
    char *found = NULL;
    if (file_open(&file, library, &unread) &&
        image_parse(&image, library, file.data, file.size, &unread) &&
        image_dynamic(&image, DT_SONAME)) {
        uint64_t offset = image_dynamic(&image, DT_SONAME)->d_un.d_val;
        const char *name = offset < image.dynsym.names_size ? image.dynsym.names + offset : "";
        char *link = format_string("%s/%s", folder, basename(name));
        found = realpath(link, NULL);
        free(link);
    }
    file_close(&file);
    return found;
}

/* Drops each number with a dot in it, and a number after ".so.". The 8 of libpcre2-8.so stays. */
static char *without_version(const char *name)
{
    char *bare = copy_string(name), *out = bare;
    for (const char *at = name; *at;) {
        size_t length = strspn(at, "0123456789.");
        if (length > 0 && at[length - 1] == '.')
            length--;
        if (*at == '.' || !memchr(at, '.', length))
            length = at - name >= 4 && memcmp(at - 4, ".so.", 4) == 0 ? length : 0;
        if (length == 0)
            *out++ = *at++;
        at += length;
    }
    *out = '\0';
    return bare;
}

static bool is_plain_file(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static char *find_namesake(const struct bundle *bundle, const char *folder, const char *name)
{
    struct dirent **entries;
    char *wanted = without_version(name), *found = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = count; i-- > 0; free(entries[i])) {
        char *bare = without_version(entries[i]->d_name);
        char *path = format_string("%s/%s", folder, entries[i]->d_name);
        if (!found && strcmp(bare, wanted) == 0 && is_plain_file(path))
            found = keep_if_new(bundle, path);
        else
            free(path);
        free(bare);
    }
    if (count >= 0)
        free(entries);
    free(wanted);
    return found;
}

char *find_successor(const struct bundle *bundle, const struct bundle_file *entry)
{
    const char *path = tuned_file_path(&entry->file);
    char *folder = folder_of(path);
    char *found = keep_if_new(bundle, realpath(path, NULL))
                      ?: keep_if_new(bundle, follow_soname(folder, entry->tuned_path))
                      ?: find_namesake(bundle, folder, basename(path));
    free(folder);
    return found;
}
