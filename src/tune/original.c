#include "tune/original.h"

#include "base/path.h"
#include "elf/sections.h"
#include "profile/perf/tuned_code.h"
#include "sets/bundle.h"
#include "sets/registry.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

enum { NEIGHBOUR_LIMIT = 10000 };

static bool is_original_of(const char *path, const struct image *output)
{
    struct stat status;
    struct file file;
    struct image image;
    struct error unusable;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !file_open(&file, path, &unusable))
        return false;
    bool is_original = image_parse(&image, path, file.data, file.size, &unusable) &&
                       image.code_end > image.code_start && !image_section(&image, SECTION_CODE) &&
                       is_rewrite_of(output, &image);
    file_close(&file);
    return is_original;
}

static bool point_to_registry(const char *path, bool of_system, struct error *err)
{
    struct registry registry;
    const struct registry_entry *entry = registry_read(&registry, of_system, &(struct error){0})
                                             ? registry_find(&registry, path)
                                             : NULL;
    bool is_installed = entry && entry->bundle && has_content(path, &entry->file.tuned);
    if (is_installed)
        snprintf(err->remedy, sizeof err->remedy,
                 "its original is kept as %s/original, and `hone uninstall %s` restores it",
                 entry->folder, entry->bundle);
    registry_close(&registry);
    return is_installed;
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

static void point_to_file(const char *path, const struct image *output, struct error *err)
{
    char *folder = folder_of(path);
    char *found = find_by_bundle(path, output) ?: find_in_folder(folder, output) ?: find_in_folder(".", output);
    if (found)
        snprintf(err->remedy, sizeof err->remedy, "start from the original binary, which is %s",
                 found);
    free(found);
    free(folder);
}

void point_to_original(const char *path, struct error *err)
{
    char *real = is_regular_file(path) ? realpath(path, NULL) : NULL;
    struct file file = {0};
    struct image output;
    struct error unusable;
    if (real && file_open(&file, real, &unusable) &&
        image_parse(&output, real, file.data, file.size, &unusable) &&
        image_section(&output, SECTION_CODE) && !point_to_registry(real, true, err) &&
        !point_to_registry(real, false, err))
        point_to_file(real, &output, err);
    file_close(&file);
    free(real);
}
