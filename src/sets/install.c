#include "sets/install.h"

#include "base/path.h"
#include "base/text.h"
#include "sets/apt_hook.h"
#include "sets/debug_files.h"
#include "sets/hard_links.h"
#include "sets/kept_bundle.h"

struct installation {
    struct bundle bundle;
    char *name; /* the bundle's absolute path */
    const char *libraries;
    struct registry registry;
    const struct listener *listener;
};

static char *absolute_name(const char *folder)
{
    return realpath(folder, NULL) ?: path_as_named(folder) ?: copy_string(folder);
}

static bool are_same_tuning(const struct tuned_file *a, const struct tuned_file *b)
{
    return fingerprints_match(&a->original, &b->original) &&
           fingerprints_match(&a->tuned, &b->tuned);
}

/* Nothing changes unless the whole bundle is sound and the caller may replace its files. */
static bool check_bundle(const struct bundle *bundle, struct error *err)
{
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct bundle_file *entry = &bundle->files.items[i];
        const char *path = tuned_file_path(&entry->file);
        if (!has_content(entry->tuned_path, &entry->file.tuned))
            return FAIL(err, entry->tuned_path, "copy the bundle again",
                        "it is missing, or is not the file that the manifest describes");
        if (is_regular_file(path) && !check_may_replace(path, err))
            return false;
    }
    return true;
}

/* The state that the file would have if another bundle's tuned file were taken out first. */
static enum file_state state_underneath(const struct tuned_file *file,
                                        const struct registry_entry *earlier)
{
    if (earlier && fingerprints_match(&earlier->file.original, &file->original) &&
        has_content(tuned_file_path(file), &earlier->file.tuned))
        return FILE_ORIGINAL;
    return state_of_file(file);
}

/* The file's names are looked up again, as this may not be the machine that the bundle came from.
 */
static bool add_entry(struct installation *job, const struct bundle_file *source, struct error *err)
{
    const char *path = tuned_file_path(&source->file);
    struct tuned_file file = {.original = source->file.original, .tuned = source->file.tuned};
    size_t unfound = find_hard_links(path, &file.names);
    if (unfound)
        tell_warning(job->listener,
                     "%s has %zu hard link%s that hone could not find; %s the original", path,
                     unfound, plural(unfound), unfound == 1 ? "it keeps" : "they keep");
    bool ok = registry_add(&job->registry, &file, source->tuned_path, job->name, err);
    tuned_file_free(&file);
    return ok;
}

static bool install_file(struct installation *job, const struct bundle_file *source,
                         struct registry_entry *earlier, struct error *err)
{
    const char *path = tuned_file_path(&source->file);
    size_t count;
    tell_progress(job->listener, "installing %s", path);
    if (earlier && are_same_tuning(&earlier->file, &source->file)) {
        free(earlier->bundle);
        earlier->bundle = copy_string(job->name);
        earlier->is_outdated = false;
        return registry_save(earlier, err) && registry_apply(earlier, &count, err);
    }
    if (earlier && strcmp(earlier->bundle, job->name) != 0)
        tell_note(job->listener, "%s was installed from %s before", path, earlier->bundle);
    return (!earlier || registry_remove(&job->registry, earlier, &count, err)) &&
           add_entry(job, source, err) &&
           registry_apply(&VECTOR_LAST(&job->registry.entries), &count, err);
}

static void provide_allocator(const struct installation *job, const struct bundle_file *source)
{
    struct error why;
    if (source->allocator != ALLOCATOR_GLIBC &&
        !install_allocator(job->registry.folder, job->libraries, source->tuned_path,
                           source->allocator, source->allocator_path, &why))
        warn_of_missing_allocator(tuned_file_path(&source->file), &why, job->listener);
}

static void provide_debug_file(const struct installation *job, const struct bundle_file *source)
{
    const char *path = tuned_file_path(&source->file);
    struct error why;
    if (!install_debug_file(source->tuned_path, path, &why))
        tell_warning(job->listener, "%s was installed without its debug file: %s: %s", path,
                     why.file, why.cause);
}

static bool install_files(struct installation *job, status_vector *done, struct error *err)
{
    size_t current = 0;
    for (size_t i = 0; i < job->bundle.files.count; i++) {
        const struct bundle_file *source = &job->bundle.files.items[i];
        const char *path = tuned_file_path(&source->file);
        struct registry_entry *earlier = registry_find(&job->registry, path);
        enum file_state state = state_underneath(&source->file, earlier);
        if (is_current(state))
            provide_allocator(job, source);
        if (state == FILE_ORIGINAL && !install_file(job, source, earlier, err))
            return false;
        if (state == FILE_ORIGINAL)
            provide_debug_file(job, source);
        if (state == FILE_TUNED)
            tell_warning(job->listener,
                         "%s is the tuned file already, but this user did not "
                         "install it, and so cannot uninstall it",
                         path);
        else if (state != FILE_ORIGINAL)
            tell_warning(job->listener, "%s %s, so it was not installed", path,
                         state == FILE_MISSING ? "is missing" : "has changed since it was tuned");
        status_add(done, path, NULL, is_current(state) ? FILE_TUNED : state);
        current += is_current(state);
    }
    return current > 0 ||
           FAIL(err, job->bundle.folder, "run `hone refresh` on it, or `hone tune` again",
                "none of its files is current, so nothing was installed");
}

static void remove_what_is_idle(const struct registry *registry)
{
    drop_idle_bundles(registry);
    if (registry->entries.count > 0)
        return;
    apt_hook_remove();
    remove_allocators(registry->folder);
}

bool install_bundle(const char *folder, const char *libraries, bool refreshes_itself,
                    status_vector *done, const struct listener *listener, struct error *err)
{
    struct installation job = {
        .name = absolute_name(folder), .libraries = libraries, .listener = listener};
    bool ok = bundle_read(&job.bundle, folder, err) && check_bundle(&job.bundle, err) &&
              registry_open(&job.registry, listener, err);
    if (ok) {
        ok = apt_hook_add(err) && install_files(&job, done, err) &&
             (!refreshes_itself || keep_bundle(&job.registry, job.name, err));
        if (ok && !refreshes_itself)
            drop_kept_bundle(&job.registry, job.name);
        remove_what_is_idle(&job.registry);
    }
    registry_close(&job.registry);
    bundle_free(&job.bundle);
    free(job.name);
    return ok;
}

static bool lists_path(const struct bundle *bundle, const char *path)
{
    for (size_t i = 0; i < bundle->files.count; i++)
        if (strcmp(tuned_file_path(&bundle->files.items[i].file), path) == 0)
            return true;
    return false;
}

/* A bundle that has been moved is known by its files. */
static bool is_earlier_version(const struct installation *job, const struct registry_entry *entry,
                               bool may_have_moved)
{
    return strcmp(entry->bundle, job->name) == 0 ||
           (may_have_moved && !is_bundle(entry->bundle) &&
            lists_path(&job->bundle, tuned_file_path(&entry->file)));
}

static bool replace_earlier_versions(struct installation *job, bool may_have_moved,
                                     struct error *err)
{
    bool is_installed = false;
    for (size_t i = 0; i < job->registry.entries.count; i++)
        is_installed |= is_earlier_version(job, &job->registry.entries.items[i], may_have_moved);
    if (!is_installed)
        return true;
    if (!check_bundle(&job->bundle, err))
        return false;
    for (size_t i = 0; i < job->bundle.files.count; i++) {
        const struct bundle_file *source = &job->bundle.files.items[i];
        struct registry_entry *earlier =
            registry_find(&job->registry, tuned_file_path(&source->file));
        struct error why;
        if ((earlier && !is_earlier_version(job, earlier, may_have_moved)) ||
            state_underneath(&source->file, earlier) != FILE_ORIGINAL)
            continue;
        if (install_file(job, source, earlier, &why))
            provide_debug_file(job, source);
        else
            tell_error(job->listener, &why);
    }
    for (size_t i = job->registry.entries.count; i-- > 0;) {
        struct registry_entry *entry = &job->registry.entries.items[i];
        if (strcmp(entry->bundle, job->name) == 0 &&
            !lists_path(&job->bundle, tuned_file_path(&entry->file)) &&
            !is_current(state_of_file(&entry->file)) &&
            !registry_remove(&job->registry, entry, &(size_t){0}, err))
            return false;
    }
    remove_what_is_idle(&job->registry);
    return true;
}

bool reinstall_bundle(const char *folder, const char *kept_name, const struct listener *listener,
                      struct error *err)
{
    struct installation job = {.name = kept_name ? copy_string(kept_name) : absolute_name(folder),
                               .listener = listener};
    bool ok = !registry_exists() || (bundle_read(&job.bundle, folder, err) &&
                                     registry_open(&job.registry, listener, err) &&
                                     replace_earlier_versions(&job, !kept_name, err));
    registry_close(&job.registry);
    bundle_free(&job.bundle);
    free(job.name);
    return ok;
}

static bool came_from_bundle(const struct installation *job, const struct registry_entry *entry)
{
    if (!job->name || strcmp(entry->bundle, job->name) == 0)
        return true;
    for (size_t i = 0; i < job->bundle.files.count; i++) {
        const struct tuned_file *file = &job->bundle.files.items[i].file;
        if (are_same_tuning(file, &entry->file) &&
            strcmp(tuned_file_path(file), tuned_file_path(&entry->file)) == 0)
            return true;
    }
    return false;
}

static bool restore_files(struct installation *job, status_vector *done, struct error *err)
{
    for (size_t i = 0; i < job->registry.entries.count;) {
        struct registry_entry *entry = &job->registry.entries.items[i];
        if (!came_from_bundle(job, entry)) {
            i++;
            continue;
        }
        enum file_state state = state_of_file(&entry->file);
        char *path = copy_string(tuned_file_path(&entry->file));
        tell_progress(job->listener, "restoring %s", path);
        bool ok = registry_remove(&job->registry, entry, &(size_t){0}, err);
        if (ok)
            status_add(done, path, NULL, is_current(state) ? FILE_ORIGINAL : state);
        free(path);
        if (!ok)
            return false;
    }
    remove_what_is_idle(&job->registry);
    return true;
}

static bool check_none_is_left(const struct bundle *bundle, struct error *err)
{
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct tuned_file *file = &bundle->files.items[i].file;
        if (has_content(tuned_file_path(file), &file->tuned))
            return FAIL(err, tuned_file_path(file),
                        "run the command as the user who installed it, which may take sudo",
                        "it is the tuned file, but this user has no record of its original");
    }
    return true;
}

bool uninstall_bundle(const char *folder, status_vector *done, const struct listener *listener,
                      struct error *err)
{
    struct installation job = {.name = folder ? absolute_name(folder) : NULL, .listener = listener};
    struct error unread;
    bool is_read = !folder || bundle_read(&job.bundle, folder, &unread);
    if (!is_read)
        bundle_free(&job.bundle);
    bool ok = (!registry_exists() ||
               (registry_open(&job.registry, listener, err) && restore_files(&job, done, err))) &&
              check_none_is_left(&job.bundle, err);
    if (ok && !is_read && done->count == 0) {
        *err = unread;
        ok = false;
    }
    registry_close(&job.registry);
    bundle_free(&job.bundle);
    free(job.name);
    return ok;
}

static bool reapply(struct registry_entry *entry, status_vector *done,
                    const struct listener *listener, struct error *err)
{
    const char *path = tuned_file_path(&entry->file);
    enum file_state state = state_of_file(&entry->file);
    size_t replaced = 0;
    if (is_current(state) && !registry_apply(entry, &replaced, err))
        return false;
    if (replaced)
        status_add(done, path, entry->bundle, FILE_TUNED);
    if (entry->is_outdated == !is_current(state))
        return true;
    entry->is_outdated = !is_current(state);
    if (entry->is_outdated)
        tell_note(listener, "%s has been %s, so its tuned file from %s is outdated and not used",
                  path, state == FILE_MISSING ? "removed" : "upgraded", entry->bundle);
    return registry_save(entry, err);
}

bool reapply_installed(status_vector *done, const struct listener *listener, struct error *err)
{
    struct registry registry = {0};
    bool ok = !registry_exists() || registry_open(&registry, listener, err);
    for (size_t i = 0; ok && i < registry.entries.count; i++) {
        struct error why;
        if (!reapply(&registry.entries.items[i], done, listener, &why))
            tell_error(listener, &why);
    }
    registry_close(&registry);
    return ok;
}
