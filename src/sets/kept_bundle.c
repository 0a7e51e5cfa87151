#include "sets/kept_bundle.h"

#include "base/path.h"
#include "base/temporary.h"
#include "sets/bundle.h"

#include <dirent.h>
#include <unistd.h>

#define BUNDLES "%s/bundles"

char *kept_bundle_folder(const struct registry *registry, const char *name)
{
    return format_string(BUNDLES "/%s", registry->folder, digest_of_text(name).text);
}

/* No one else may enter the folder, so an old tuned file with a known flaw is of no use to anyone.
 */
bool keep_bundle(const struct registry *registry, const char *name, struct error *err)
{
    char *parent = format_string(BUNDLES, registry->folder);
    struct bundle bundle;
    bool ok = bundle_read(&bundle, name, err) &&
              (make_folders(parent, 0700) || FAIL_ERRNO(err, parent, "create it"));
    free(bundle.folder);
    bundle.folder = kept_bundle_folder(registry, name);
    ok = ok && bundle_write(&bundle, err);
    bundle_free(&bundle);
    free(parent);
    return ok;
}

void drop_kept_bundle(const struct registry *registry, const char *name)
{
    char *folder = kept_bundle_folder(registry, name);
    remove_tree(folder);
    free(folder);
}

static int is_copy(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

void drop_idle_bundles(const struct registry *registry)
{
    char *parent = format_string(BUNDLES, registry->folder);
    struct dirent **copies;
    int count = scandir(parent, &copies, is_copy, NULL);
    for (int i = 0; i < count; free(copies[i++])) {
        bool is_used = false;
        for (size_t k = 0; k < registry->entries.count && !is_used; k++)
            is_used = strcmp(digest_of_text(registry->entries.items[k].bundle).text,
                             copies[i]->d_name) == 0;
        char *folder = format_string("%s/%s", parent, copies[i]->d_name);
        if (!is_used)
            remove_tree(folder);
        free(folder);
    }
    if (count >= 0)
        free(copies);
    if (registry->entries.count == 0)
        remove_tree(parent);
    free(parent);
}

bool list_outdated_bundles(string_vector *names, string_vector *folders, struct error *err)
{
    struct registry registry;
    bool ok = registry_read(&registry, geteuid() == 0, err);
    for (size_t i = 0; ok && i < registry.entries.count; i++) {
        const struct registry_entry *entry = &registry.entries.items[i];
        bool is_wanted = entry->is_outdated && entry->bundle;
        for (size_t k = 0; is_wanted && k < names->count; k++)
            is_wanted = strcmp(names->items[k], entry->bundle) != 0;
        char *folder = is_wanted ? kept_bundle_folder(&registry, entry->bundle) : NULL;
        if (folder && is_bundle(folder)) {
            VECTOR_PUSH(names, copy_string(entry->bundle));
            VECTOR_PUSH(folders, folder);
        } else {
            free(folder);
        }
    }
    registry_close(&registry);
    return ok;
}
