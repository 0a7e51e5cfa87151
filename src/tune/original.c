#include "tune/original.h"

#include "base/path.h"
#include "elf/sections.h"
#include "profile/perf/tuned_code.h"
#include "sets/bundle.h"
#include "sets/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { NEIGHBOUR_LIMIT = 10000 };

/* file_open would keep any output, such as an earlier profile, from replacing the file. */
static bool is_elf_file(const char *path)
{
    char magic[SELFMAG];
    int fd = is_regular_file(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    bool is_elf =
        fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    if (fd >= 0)
        close(fd);
    return is_elf;
}

static bool is_original_of(const char *path, const struct image *output)
{
    struct file file;
    struct image image;
    struct error unusable;
    if (!is_elf_file(path) || !file_open(&file, path, &unusable))
        return false;
    bool is_original = image_parse(&image, path, file.data, file.size, &unusable) &&
                       image.code_end > image.code_start && !image_section(&image, SECTION_CODE) &&
                       is_rewrite_of(output, &image);
    file_close(&file);
    return is_original;
}

/* Sets `*bundle` to the one that the file was installed from. The caller frees both. */
static char *find_in_registry(const char *path, bool of_system, char **bundle)
{
    struct registry registry;
    const struct registry_entry *entry = registry_read(&registry, of_system, &(struct error){0})
                                             ? registry_find(&registry, path)
                                             : NULL;
    bool is_installed = entry && entry->bundle && has_content(path, &entry->file.tuned);
    char *found = is_installed ? format_string("%s/original", entry->folder) : NULL;
    *bundle = is_installed ? copy_string(entry->bundle) : NULL;
    registry_close(&registry);
    return found;
}

/* A bundle keeps a tuned file under the path of its original. The caller frees the result. */
static char *find_by_bundle(const char *path, const struct image *output)
{
    for (const char *at = path; (at = strstr(at, "/files/")); at++)
        if (is_original_of(at + strlen("/files"), output))
            return copy_string(at + strlen("/files"));
    return NULL;
}

static char *find_in_folder(const char *folder, const struct image *output)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    char *found = NULL;
    for (int i = 0; i < count; i++) {
        char *path = format_string("%s/%s", folder, entries[i]->d_name);
        if (!found && i < NEIGHBOUR_LIMIT && is_original_of(path, output))
            found = path;
        else
            free(path);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return found;
}

static char *search(const char *path, char **bundle)
{
    char *real = is_regular_file(path) ? realpath(path, NULL) : NULL, *found = NULL;
    struct file file = {0};
    struct image output;
    struct error unusable;
    if (real && file_open(&file, real, &unusable) &&
        image_parse(&output, real, file.data, file.size, &unusable) &&
        image_section(&output, SECTION_CODE)) {
        char *folder = folder_of(real);
        found = find_in_registry(real, true, bundle) ?: find_in_registry(real, false, bundle)
                ?: find_by_bundle(real, &output) ?: find_in_folder(folder, &output) ?: find_in_folder(".", &output);
        free(folder);
    }
    file_close(&file);
    free(real);
    return found;
}

char *find_original(const char *path)
{
    char *bundle = NULL, *found = search(path, &bundle);
    free(bundle);
    return found;
}

void point_to_original(const char *path, struct error *err)
{
    char *bundle = NULL, *found = search(path, &bundle);
    if (bundle)
        snprintf(err->remedy, sizeof err->remedy,
                 "its original is kept as %s, and `hone uninstall %s` restores it", found, bundle);
    else if (found)
        snprintf(err->remedy, sizeof err->remedy, "start from the original binary, which is %s",
                 found);
    free(bundle);
    free(found);
}
