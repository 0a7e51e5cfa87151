#include "sets/status.h"

#include "sets/registry.h"

#include <unistd.h>

enum file_state state_of_file(const struct tuned_file *file)
{
    const char *path = tuned_file_path(file);
    if (has_content(path, &file->original))
        return FILE_ORIGINAL;
    if (has_content(path, &file->tuned))
        return FILE_TUNED;
    return access(path, F_OK) == 0 ? FILE_OUTDATED : FILE_MISSING;
}

void status_add(status_vector *list, const char *path, const char *bundle, enum file_state state)
{
    VECTOR_PUSH(
        list, (struct file_status){copy_string(path), bundle ? copy_string(bundle) : NULL, state});
}

void status_free(status_vector *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].bundle);
    }
    VECTOR_FREE(list);
}

bool bundle_status(const char *folder, status_vector *list, struct error *err)
{
    struct bundle bundle;
    bool ok = bundle_read(&bundle, folder, err);
    for (size_t i = 0; ok && i < bundle.files.count; i++) {
        const struct bundle_file *entry = &bundle.files.items[i];
        enum file_state state = state_of_file(&entry->file);
        if (is_current(state) && !has_content(entry->tuned_path, &entry->file.tuned))
            state = FILE_COPY_MISSING;
        status_add(list, tuned_file_path(&entry->file), NULL, state);
    }
    bundle_free(&bundle);
    return ok;
}

static bool add_registry(status_vector *list, bool of_system, struct error *err)
{
    struct registry registry;
    bool ok = registry_read(&registry, of_system, err);
    for (size_t i = 0; ok && i < registry.entries.count; i++) {
        const struct registry_entry *entry = &registry.entries.items[i];
        status_add(list, tuned_file_path(&entry->file), entry->bundle,
                   entry->bundle ? state_of_file(&entry->file) : FILE_INTERRUPTED);
    }
    registry_close(&registry);
    return ok;
}

bool installed_status(status_vector *list, struct error *err)
{
    return add_registry(list, true, err) && (geteuid() == 0 || add_registry(list, false, err));
}
