/* A bundle is written in a temporary folder beside its destination, and then renamed. */
#include "sets/bundle.h"

#include "base/path.h"
#include "base/temporary.h"
#include "sets/debug_files.h"
#include "sets/durable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILES "files"
#define PROFILES "profiles"

/* A link to a folder is followed. Returns NULL, with errno set, if the parent is missing. */
static char *resolve_destination(const char *folder)
{
    return realpath(folder, NULL) ?: path_as_named(folder);
}

/* The caller removes and frees it. */
static char *make_staging_folder(const char *folder, const char *destination, struct error *err)
{
    char *parent = destination ? folder_of(destination) : NULL;
    char *staging = parent ? temporary_folder_in(parent, ".hone-") : NULL;
    if (!staging)
        error_set_errno(err, folder, "create it");
    free(parent);
    return staging;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Replacing the folder must lose nothing but an earlier bundle. */
static bool check_replaceable(const char *folder, struct error *err)
{
    static const char REMEDY[] = "name a new folder with -o";
    struct dirent **entries;
    int count = scandir(folder, &entries, is_listed, alphasort);
    if (count < 0 && errno == ENOTDIR)
        return FAIL(err, folder, REMEDY, "it is a file, and a bundle is a folder");
    if (count < 0)
        return errno == ENOENT || FAIL_ERRNO(err, folder, "list it");
    struct bundle old;
    bool holds_bundle = bundle_read(&old, folder, &(struct error){0}), ok = true;
    bundle_free(&old);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool is_ours = holds_bundle && (strcmp(name, MANIFEST_NAME) == 0 ||
                                        strcmp(name, FILES) == 0 || strcmp(name, PROFILES) == 0);
        ok = ok && (is_ours || FAIL(err, folder, REMEDY,
                                    "the bundle would replace this folder, which holds %s", name));
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* Neither of these can be renamed. */
static bool check_movable(const char *folder, struct error *err)
{
    struct statx status;
    bool is_mount = statx(AT_FDCWD, folder, 0, 0, &status) == 0 &&
                    status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    return (!is_mount && !is_same_file(folder, ".")) ||
           FAIL(err, folder, "name a new folder inside it with -o", "a bundle cannot replace %s",
                is_mount ? "a mount point" : "the current folder");
}

bool bundle_check_destination(const char *folder, struct error *err)
{
    if (!check_replaceable(folder, err) || !check_movable(folder, err))
        return false;
    char *destination = resolve_destination(folder);
    char *staging = make_staging_folder(folder, destination, err);
    bool ok = staging != NULL;
    if (ok)
        temporary_remove(staging);
    free(staging);
    free(destination);
    return ok;
}

static mode_t default_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

/* Copies `*source` to `name` in the new bundle, and points `*source` at where it will end up. */
static bool add_copy(const struct bundle *bundle, const char *root, const char *name, char **source,
                     mode_t mode, struct fingerprint *fingerprint, struct error *err)
{
    char *path = format_string("%s/%s", root, name), *folder = folder_of(path);
    bool ok = (make_folders(folder, 0777) || FAIL_ERRNO(err, folder, "create it")) &&
              copy_durably(path, *source, mode, err) &&
              (!fingerprint || fingerprint_file(path, fingerprint, err));
    free(*source);
    *source = format_string("%s/%s", bundle->folder, name);
    free(folder);
    free(path);
    return ok;
}

/* `file` is the tuned file's name in the bundle. A debug file that is missing is reported when the
 * bundle is installed. */
static bool add_debug_file(const struct bundle *bundle, const char *root, const char *file,
                           const char *tuned_path, struct error *err)
{
    char *link = debug_file_name(tuned_path);
    if (!link)
        return true;
    char *name = path_beside(file, link), *source = path_beside(tuned_path, link);
    struct stat status;
    bool ok = stat(source, &status) != 0 ||
              add_copy(bundle, root, name, &source, status.st_mode & DEFFILEMODE, NULL, err);
    free(source);
    free(name);
    free(link);
    return ok;
}

/* Leaves out a figure that is unknown or infinite. */
static void add_figure(cJSON *object, const char *key, double value)
{
    if (isfinite(value))
        cJSON_AddNumberToObject(object, key, round(value * 1000) / 1000);
}

static cJSON *add_item(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

/* A copy in a bundle grants no privileges. `hone install` takes them from the file it replaces. */
static bool add_file(const struct bundle *bundle, struct bundle_file *entry, const char *root,
                     cJSON *object, struct error *err)
{
    const char *path = tuned_file_path(&entry->file);
    struct stat original;
    if (stat(path, &original) != 0 && stat(entry->tuned_path, &original) != 0)
        return FAIL_ERRNO(err, path, "open it");
    char *file = format_string(FILES "%s", path),
         *profile = format_string(PROFILES "%s.hprof", path);
    bool ok = add_debug_file(bundle, root, file, entry->tuned_path, err) &&
              add_copy(bundle, root, file, &entry->tuned_path, original.st_mode & ACCESSPERMS,
                       &entry->file.tuned, err) &&
              add_copy(bundle, root, profile, &entry->profile_path, default_file_mode(), NULL, err);
    tuned_file_to_json(&entry->file, object);
    cJSON_AddStringToObject(object, "file", file);
    cJSON_AddStringToObject(object, "profile", profile);
    add_figure(object, "time_percent", entry->time_percent);
    add_figure(object, "optimized_percent", entry->optimized_percent);
    add_figure(object, "unmeasured_functions", entry->unmeasured_functions);
    add_figure(object, "visible_percent", entry->visible_percent);
    if (entry->allocator != ALLOCATOR_GLIBC) {
        cJSON_AddStringToObject(object, "allocator", ALLOCATOR_NAMES[entry->allocator]);
        cJSON_AddStringToObject(object, "allocator_path", entry->allocator_path);
    }
    free(file);
    free(profile);
    return ok;
}

static void add_description(const struct bundle *bundle, cJSON *manifest)
{
    cJSON_AddStringToObject(manifest, "hone_version", bundle->hone_version);
    cJSON *command = cJSON_AddArrayToObject(manifest, "command");
    for (size_t i = 0; i < bundle->command.count; i++)
        cJSON_AddItemToArray(command, cJSON_CreateString(bundle->command.items[i]));
    cJSON *options = cJSON_AddArrayToObject(manifest, "options");
    for (size_t i = 0; i < bundle->options.count; i++)
        cJSON_AddItemToArray(options, cJSON_CreateString(bundle->options.items[i]));
    if (bundle->measure) {
        cJSON *speed = cJSON_AddObjectToObject(manifest, "speed");
        cJSON_AddStringToObject(speed, "measure", bundle->measure);
        add_figure(speed, "speed_up", bundle->speed_up);
        add_figure(speed, "low", bundle->low);
        add_figure(speed, "high", bundle->high);
    }
    cJSON *left_out = cJSON_AddArrayToObject(manifest, "left_out");
    for (size_t i = 0; i < bundle->left_out.count; i++) {
        cJSON *object = add_item(left_out);
        cJSON_AddStringToObject(object, "name", bundle->left_out.items[i].name);
        add_figure(object, "time_percent", bundle->left_out.items[i].time_percent);
        cJSON_AddStringToObject(object, "reason", bundle->left_out.items[i].reason);
    }
}

static bool fill(struct bundle *bundle, const char *root, struct error *err)
{
    cJSON *manifest = document_new(BUNDLE_FORMAT, BUNDLE_VERSION);
    add_description(bundle, manifest);
    cJSON *files = cJSON_AddArrayToObject(manifest, "files");
    for (size_t i = 0; i < bundle->files.count; i++) {
        if (!add_file(bundle, &bundle->files.items[i], root, add_item(files), err)) {
            cJSON_Delete(manifest);
            return false;
        }
    }
    char *path = format_string("%s/" MANIFEST_NAME, root);
    bool ok = document_write(manifest, path, default_file_mode(), err);
    free(path);
    return ok;
}

/* NFS cannot exchange folders, and overlayfs cannot move one that is in a lower layer. The old
 * bundle is then removed first, starting with its manifest. */
static bool move_into_place(const char *root, const char *destination)
{
    if (rename(root, destination) == 0 ||
        renameat2(AT_FDCWD, root, AT_FDCWD, destination, RENAME_EXCHANGE) == 0)
        return true;
    if (errno != EINVAL && errno != EXDEV)
        return false;
    char *manifest = format_string("%s/" MANIFEST_NAME, destination);
    unlink(manifest);
    free(manifest);
    remove_tree(destination);
    return rename(root, destination) == 0;
}

bool bundle_write(struct bundle *bundle, struct error *err)
{
    char *destination = resolve_destination(bundle->folder);
    char *staging = make_staging_folder(bundle->folder, destination, err);
    char *root = staging ? format_string("%s/bundle", staging) : NULL;
    bool ok = root && fill(bundle, root, err);
    if (root && !ok && strncmp(err->file, root, strlen(root)) == 0)
        snprintf(err->file, sizeof err->file, "%s", bundle->folder);
    ok = ok && check_replaceable(bundle->folder, err) &&
         (move_into_place(root, destination) || FAIL_ERRNO(err, bundle->folder, "write it"));
    if (staging)
        temporary_remove(staging);
    free(root);
    free(staging);
    free(destination);
    return ok;
}
