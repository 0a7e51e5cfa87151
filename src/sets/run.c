#include "sets/run.h"

#include "base/rights.h"
#include "process/namespace.h"
#include "sets/bundle.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Returns why the tuned file cannot be used, or NULL. */
static const char *find_obstacle(const struct bundle_file *entry)
{
    const char *path = tuned_file_path(&entry->file);
    if (!has_content_cached(path, &entry->file.original))
        return access(path, F_OK) == 0 ? "has changed since it was tuned" : "is missing";
    if (!has_content_cached(entry->tuned_path, &entry->file.tuned))
        return "is missing or damaged in the bundle";
    if (grants_privileges(path))
        return "has a set-id bit or capabilities, which only `hone install` keeps";
    struct statvfs system;
    if (statvfs(entry->tuned_path, &system) == 0 && system.f_flag & ST_NOEXEC)
        return "cannot run from the bundle's file system, which is mounted noexec";
    if (access(path, X_OK) == 0 && access(entry->tuned_path, X_OK) != 0)
        return "has lost its execute permission in the bundle";
    return NULL;
}

/* A name that is no longer a hard link of the original is left alone. */
static bool bind_file(const struct bundle_file *entry, struct error *err)
{
    const string_vector *names = &entry->file.names;
    struct stat original, other;
    if (stat(names->items[0], &original) != 0)
        return FAIL_ERRNO(err, names->items[0], "open it");
    for (size_t i = 0; i < names->count; i++)
        if (lstat(names->items[i], &other) == 0 && other.st_dev == original.st_dev &&
            other.st_ino == original.st_ino && !bind_over(entry->tuned_path, names->items[i]))
            return FAIL_ERRNO(err, names->items[i], "mount the tuned file over it");
    return true;
}

static bool enter_namespace(const char *folder, struct error *err)
{
    return enter_private_mounts() ||
           FAIL(err, folder,
                "use `hone install` instead, and run the command directly; `hone uninstall` undoes "
                "it",
                "this system forbids the private mount namespace that `hone run` needs (%s)",
                strerror(errno));
}

static void provide_allocator(const struct bundle_file *entry, const char *libraries,
                              const struct listener *listener)
{
    struct error why;
    if (entry->allocator != ALLOCATOR_GLIBC &&
        !mount_allocator(libraries, entry->tuned_path, entry->allocator, &why))
        warn_of_missing_allocator(tuned_file_path(&entry->file), &why, listener);
}

bool enter_bundle(const char *folder, const char *libraries, const struct listener *listener,
                  struct error *err)
{
    struct bundle bundle;
    struct buffer unused = {0};
    bool ok = bundle_read(&bundle, folder, err), has_namespace = false;
    for (size_t i = 0; ok && i < bundle.files.count; i++) {
        const struct bundle_file *entry = &bundle.files.items[i];
        const char *path = tuned_file_path(&entry->file);
        if (has_content_cached(path, &entry->file.tuned))
            continue;
        const char *obstacle = find_obstacle(entry);
        if (obstacle) {
            buffer_printf(&unused, "%s%s %s", unused.size ? "; " : "", path, obstacle);
            continue;
        }
        ok = (has_namespace || enter_namespace(folder, err)) && bind_file(entry, err);
        has_namespace = true;
        if (ok)
            provide_allocator(entry, libraries, listener);
    }
    if (ok && unused.size)
        tell_warning(listener, "not every tuned file is used: %s", (const char *)unused.data);
    buffer_free(&unused);
    bundle_free(&bundle);
    return ok;
}
