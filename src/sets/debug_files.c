#include "sets/debug_files.h"

#include "base/path.h"
#include "dwarf/debug_file.h"
#include "dwarf/separate_debug.h"
#include "sets/durable.h"

#include <sys/stat.h>
#include <unistd.h>

static char *read_link(const char *tuned_path, uint32_t *checksum)
{
    struct file file = {0};
    struct image image;
    struct error unread;
    const char *name = file_open(&file, tuned_path, &unread) &&
                               image_parse(&image, tuned_path, file.data, file.size, &unread)
                           ? image_debug_link(&image, checksum)
                           : NULL;
    size_t digits = name ? strspn(name, "0123456789abcdef") : 0;
    char *result = digits > 2 && strcmp(name + digits, ".debug") == 0 ? copy_string(name) : NULL;
    file_close(&file);
    return result;
}

char *debug_file_name(const char *tuned_path)
{
    return read_link(tuned_path, &(uint32_t){0});
}

static char *installed_path(const char *name, const char *path)
{
    if (geteuid() == 0)
        return format_string(DEBUG_ROOT "/.build-id/%.2s/%s", name, name + 2);
    char *folder = folder_of(path), *result = format_string("%s/.debug/%s", folder, name);
    free(folder);
    return result;
}

static bool copy_into_place(const char *source, const char *destination, struct error *err)
{
    char *folder = folder_of(destination);
    struct stat status;
    mode_t mask = umask(022);
    bool ok = (stat(source, &status) == 0 && make_folders(folder, 0755)) ||
              FAIL_ERRNO(err, folder, "create it");
    umask(mask);
    free(folder);
    return ok && copy_durably(destination, source, status.st_mode & 0644, err);
}

bool install_debug_file(const char *tuned_path, const char *path, struct error *err)
{
    struct debug_link link = {0};
    char *name = read_link(tuned_path, &link.checksum);
    if (!name)
        return true;
    link.name = name;
    char *source = path_beside(tuned_path, name);
    char *destination = installed_path(name, path);
    struct file file = {0};
    bool ok = file_open(&file, source, err) &&
              (debug_link_matches(&link, &link.id, file.data, file.size) ||
               FAIL(err, source, "copy the bundle again", "it is damaged")) &&
              copy_into_place(source, destination, err);
    file_close(&file);
    free(destination);
    free(source);
    free(name);
    return ok;
}

void remove_debug_file(const char *name, const char *path)
{
    if (!name)
        return;
    char *installed = installed_path(name, path), *folder = folder_of(installed);
    remove_durable(installed);
    rmdir(folder);
    free(folder);
    free(installed);
}
