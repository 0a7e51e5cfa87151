#include "sets/bundle.h"

#include <unistd.h>

static const char REMEDY[] = "copy the bundle again, or make it again with `hone tune`";

bool is_bundle(const char *folder)
{
    char *path = format_string("%s/" MANIFEST_NAME, folder);
    bool found = is_regular_file(path);
    free(path);
    return found;
}

/* Returns NULL unless the name is relative and stays inside the bundle. */
static char *path_inside(const struct bundle *bundle, const char *name)
{
    if (!name || !*name || *name == '/')
        return NULL;
    char *enclosed = format_string("/%s/", name);
    bool leaves = strstr(enclosed, "/../") != NULL;
    free(enclosed);
    return leaves ? NULL : format_string("%s/%s", bundle->folder, name);
}

static bool read_allocator(struct bundle_file *entry, const cJSON *object)
{
    const char *path = member_string(object, "allocator_path");
    entry->allocator = allocator_named(member_string(object, "allocator") ?: "glibc");
    entry->allocator_path = path ? copy_string(path) : NULL;
    return entry->allocator < ALLOCATOR_COUNT && (entry->allocator == ALLOCATOR_GLIBC) == !path;
}

/* Returns the name of a member that is missing or malformed, or NULL. */
static const char *read_file(struct bundle *bundle, const cJSON *object)
{
    struct bundle_file entry = {
        .tuned_path = path_inside(bundle, member_string(object, "file")),
        .profile_path = path_inside(bundle, member_string(object, "profile")),
        .time_percent = member_number(object, "time_percent"),
        .optimized_percent = member_number(object, "optimized_percent"),
        .unmeasured_functions = member_number(object, "unmeasured_functions"),
        .visible_percent = member_number(object, "visible_percent"),
    };
    const char *bad = tuned_file_from_json(&entry.file, object);
    if (!read_allocator(&entry, object))
        bad = "allocator";
    VECTOR_PUSH(&bundle->files, entry);
    return bad ?: !entry.tuned_path ? "file" : !entry.profile_path ? "profile" : NULL;
}

static const cJSON *first_item(const cJSON *object, const char *key)
{
    const cJSON *array = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsArray(array) ? array->child : NULL;
}

/* These members only describe the bundle, so a missing one is no error. */
static void read_description(struct bundle *bundle, const cJSON *manifest)
{
    bundle->hone_version = copy_string(member_string(manifest, "hone_version") ?: "");
    for (const cJSON *word = first_item(manifest, "command"); word; word = word->next)
        VECTOR_PUSH(&bundle->command, copy_string(cJSON_GetStringValue(word) ?: ""));
    for (const cJSON *word = first_item(manifest, "options"); word; word = word->next)
        VECTOR_PUSH(&bundle->options, copy_string(cJSON_GetStringValue(word) ?: ""));
    for (const cJSON *item = first_item(manifest, "left_out"); item; item = item->next)
        VECTOR_PUSH(&bundle->left_out,
                    (struct omission){copy_string(member_string(item, "name") ?: ""),
                                      member_number(item, "time_percent"),
                                      copy_string(member_string(item, "reason") ?: "")});
    const cJSON *speed = cJSON_GetObjectItemCaseSensitive(manifest, "speed");
    const char *measure = member_string(speed, "measure");
    bundle->measure = measure ? copy_string(measure) : NULL;
    bundle->speed_up = member_number(speed, "speed_up");
    bundle->low = member_number(speed, "low");
    bundle->high = member_number(speed, "high");
}

static bool read_files(struct bundle *bundle, const cJSON *manifest, const char *path,
                       struct error *err)
{
    for (const cJSON *item = first_item(manifest, "files"); item; item = item->next) {
        if (bundle->files.count == BUNDLE_FILE_LIMIT)
            return FAIL(err, path, REMEDY, "it lists more than %d files", BUNDLE_FILE_LIMIT);
        const char *bad = read_file(bundle, item);
        if (bad)
            return FAIL(err, path, REMEDY, "the \"%s\" of file %zu is missing or malformed", bad,
                        bundle->files.count);
    }
    return bundle->files.count > 0 || FAIL(err, path, REMEDY, "it lists no files");
}

bool bundle_parse(struct bundle *bundle, const char *folder, const struct file *file,
                  struct error *err)
{
    *bundle = (struct bundle){.folder = copy_string(folder)};
    cJSON *manifest = document_parse(file, BUNDLE_FORMAT, BUNDLE_VERSION, REMEDY, err);
    bool ok = manifest && read_files(bundle, manifest, file->path, err);
    if (ok)
        read_description(bundle, manifest);
    cJSON_Delete(manifest);
    return ok;
}

bool bundle_read(struct bundle *bundle, const char *folder, struct error *err)
{
    *bundle = (struct bundle){0};
    if (access(folder, is_folder(folder) ? X_OK : F_OK) != 0)
        return FAIL_ERRNO(err, folder, "open it");
    if (!is_bundle(folder))
        return FAIL(err, folder, "name the folder that `hone tune -o DIR -- COMMAND` wrote",
                    "it is not a bundle: %s",
                    is_folder(folder) ? "it has no " MANIFEST_NAME : "it is not a folder");
    char *path = format_string("%s/" MANIFEST_NAME, folder);
    struct file file;
    bool ok = file_open(&file, path, err) && bundle_parse(bundle, folder, &file, err);
    file_close(&file);
    free(path);
    return ok;
}

void bundle_free(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->files.count; i++) {
        tuned_file_free(&bundle->files.items[i].file);
        free(bundle->files.items[i].tuned_path);
        free(bundle->files.items[i].profile_path);
        free(bundle->files.items[i].allocator_path);
    }
    for (size_t i = 0; i < bundle->left_out.count; i++) {
        free(bundle->left_out.items[i].name);
        free(bundle->left_out.items[i].reason);
    }
    VECTOR_FREE(&bundle->files);
    VECTOR_FREE(&bundle->left_out);
    string_vector_free(&bundle->command);
    string_vector_free(&bundle->options);
    free(bundle->folder);
    free(bundle->hone_version);
    free(bundle->measure);
    *bundle = (struct bundle){0};
}
