#include "sets/registry.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/temporary.h"
#include "sets/debug_files.h"
#include "sets/durable.h"
#include "sets/replace.h"
#include "sets/user_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define RECORD_FORMAT "hone-installed-file"
enum { RECORD_VERSION = 1 };
static const double LOCK_WAIT_SECONDS = 10;

/* An entry has this name while it is being made or removed. */
static const char INCOMPLETE[] = "incomplete";

char *registry_folder(bool of_system)
{
    return of_system ? copy_string(SYSTEM_REGISTRY)
                     : user_folder("XDG_STATE_HOME", ".local/state", "hone");
}

static void free_entry(struct registry_entry *entry)
{
    tuned_file_free(&entry->file);
    free(entry->bundle);
    free(entry->folder);
}

static bool read_record(struct registry_entry *entry, struct error *err)
{
    static const char REMEDY[] = "reinstall the file's package, then remove this record's folder";
    char *path = format_string("%s/record.json", entry->folder);
    struct file file;
    cJSON *record = file_open(&file, path, err)
                        ? document_parse(&file, RECORD_FORMAT, RECORD_VERSION, REMEDY, err)
                        : NULL;
    const char *bad = record ? tuned_file_from_json(&entry->file, record) : NULL;
    bool ok = record && (!bad || FAIL(err, path, REMEDY, "its \"%s\" is malformed", bad));
    const char *bundle = member_string(record, "bundle");
    entry->bundle = bundle ? copy_string(bundle) : NULL;
    entry->is_outdated = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(record, "outdated"));
    cJSON_Delete(record);
    file_close(&file);
    free(path);
    return ok;
}

bool registry_save(const struct registry_entry *entry, struct error *err)
{
    cJSON *record = document_new(RECORD_FORMAT, RECORD_VERSION);
    tuned_file_to_json(&entry->file, record);
    if (entry->bundle)
        cJSON_AddStringToObject(record, "bundle", entry->bundle);
    cJSON_AddBoolToObject(record, "outdated", entry->is_outdated);
    char *path = format_string("%s/record.json", entry->folder);
    bool ok = document_write(record, path, 0644, err);
    free(path);
    return ok;
}

static int is_entry(const struct dirent *entry)
{
    return strspn(entry->d_name, "0123456789abcdef") == DIGEST_LENGTH;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(tuned_file_path(&((const struct registry_entry *)a)->file),
                  tuned_file_path(&((const struct registry_entry *)b)->file));
}

static bool read_entries(struct registry *registry, struct error *err)
{
    struct dirent **names;
    int count = scandir(registry->folder, &names, is_entry, NULL);
    if (count < 0)
        return errno == ENOENT || FAIL_ERRNO(err, registry->folder, "list it");
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char *folder = format_string("%s/%s", registry->folder, names[i]->d_name);
        VECTOR_PUSH(&registry->entries, (struct registry_entry){.folder = folder});
        ok = ok && read_record(&VECTOR_LAST(&registry->entries), err);
        free(names[i]);
    }
    free(names);
    if (ok)
        VECTOR_SORT(&registry->entries, compare_paths);
    return ok;
}

bool registry_read(struct registry *registry, bool of_system, struct error *err)
{
    *registry = (struct registry){.folder = registry_folder(of_system), .lock = -1};
    return !registry->folder || read_entries(registry, err);
}

bool registry_exists(void)
{
    char *folder = registry_folder(geteuid() == 0);
    bool exists = folder && is_folder(folder);
    free(folder);
    return exists;
}

/* What the registry holds ends up in programs that its owner runs. */
static bool make_trusted_folder(const char *folder, struct error *err)
{
    struct stat status;
    mode_t mask = umask(022);
    bool is_made = make_folders(folder, 0755) && stat(folder, &status) == 0;
    umask(mask);
    if (!is_made)
        return FAIL_ERRNO(err, folder, "create it");
    return (status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))) ||
           FAIL(err, folder, "check what it holds, then correct its owner and mode",
                "another user can write to it");
}

static char *lock_path(const struct registry *registry)
{
    return format_string("%s/lock", registry->folder);
}

/* The last user of an empty registry removes it, so the file that was locked may be gone. */
static bool is_still_linked(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

/* The wait has a limit, because the holder may be waiting for this process: a training command can
 * run apt, and so the hook. */
static bool take_lock(struct registry *registry, const char *path, struct error *err)
{
    for (double deadline = monotonic_seconds() + LOCK_WAIT_SECONDS;; usleep(50000)) {
        if (!make_trusted_folder(registry->folder, err))
            return false;
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return FAIL_ERRNO(err, path, "create it");
        int code = flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (code == 0 && is_still_linked(fd)) {
            registry->lock = fd;
            return true;
        }
        close(fd);
        errno = code;
        if (code != 0 && code != EWOULDBLOCK)
            return FAIL_ERRNO(err, path, "lock it");
        if (monotonic_seconds() > deadline)
            return FAIL(err, path, "try again when it has ended",
                        "another hone is replacing files");
    }
}

static bool recover(struct registry *registry, const struct listener *listener, struct error *err)
{
    char *incomplete = format_string("%s/%s", registry->folder, INCOMPLETE);
    remove_tree(incomplete);
    free(incomplete);
    for (size_t i = registry->entries.count; i-- > 0;) {
        struct registry_entry *entry = &registry->entries.items[i];
        if (entry->bundle)
            continue;
        tell_note(listener, "restoring %s after an interrupted `hone tune --in-place`",
                  tuned_file_path(&entry->file));
        if (!registry_remove(registry, entry, &(size_t){0}, err))
            return false;
    }
    return true;
}

bool registry_open(struct registry *registry, const struct listener *listener, struct error *err)
{
    *registry = (struct registry){.folder = registry_folder(geteuid() == 0), .lock = -1};
    if (!registry->folder)
        return FAIL(err, NULL, "set XDG_STATE_HOME to a folder of yours",
                    "there is no place to keep the originals, as HOME is not a folder of yours");
    char *path = lock_path(registry);
    bool ok = take_lock(registry, path, err) && read_entries(registry, err) &&
              recover(registry, listener, err);
    free(path);
    return ok;
}

void registry_close(struct registry *registry)
{
    bool is_locked = registry->folder && registry->lock >= 0;
    if (is_locked && registry->entries.count == 0) {
        char *path = lock_path(registry);
        unlink(path);
        rmdir(registry->folder);
        free(path);
    }
    for (size_t i = 0; i < registry->entries.count; i++)
        free_entry(&registry->entries.items[i]);
    VECTOR_FREE(&registry->entries);
    if (is_locked)
        close(registry->lock);
    free(registry->folder);
    *registry = (struct registry){0};
}

struct registry_entry *registry_find(const struct registry *registry, const char *path)
{
    for (size_t i = 0; i < registry->entries.count; i++) {
        const string_vector *names = &registry->entries.items[i].file.names;
        for (size_t j = 0; j < names->count; j++)
            if (strcmp(names->items[j], path) == 0)
                return &registry->entries.items[i];
    }
    return NULL;
}

/* The copies cannot be run, so an old original with a known flaw is of no use to anyone. */
static bool keep_copy(const struct registry_entry *entry, const char *name, const char *source,
                      const struct fingerprint *expected, struct error *err)
{
    char *path = format_string("%s/%s", entry->folder, name);
    bool ok = copy_durably(path, source, 0600, err) &&
              (has_content(path, expected) ||
               FAIL(err, source, "run the command again", "it changed while hone was at work"));
    free(path);
    return ok;
}

bool registry_add(struct registry *registry, const struct tuned_file *file, const char *tuned_path,
                  const char *bundle, struct error *err)
{
    const char *path = tuned_file_path(file);
    struct registry_entry entry = {
        .file = {.original = file->original, .tuned = file->tuned},
        .bundle = bundle ? copy_string(bundle) : NULL,
        .folder = format_string("%s/%s", registry->folder, INCOMPLETE),
    };
    for (size_t i = 0; i < file->names.count; i++)
        VECTOR_PUSH(&entry.file.names, copy_string(file->names.items[i]));
    char *folder = format_string("%s/%s", registry->folder, digest_of_text(path).text);
    bool ok = make_trusted_folder(entry.folder, err) &&
              keep_copy(&entry, "original", path, &file->original, err) &&
              keep_copy(&entry, "tuned", tuned_path, &file->tuned, err) &&
              registry_save(&entry, err) &&
              (rename(entry.folder, folder) == 0 || FAIL_ERRNO(err, folder, "create it"));
    if (!ok) {
        remove_tree(entry.folder);
        free_entry(&entry);
        free(folder);
        return false;
    }
    sync_folder(registry->folder);
    free(entry.folder);
    entry.folder = folder;
    VECTOR_PUSH(&registry->entries, entry);
    return true;
}

static bool put_copy(const struct registry_entry *entry, const char *name,
                     const struct fingerprint *old, const struct fingerprint *new, size_t *replaced,
                     struct error *err)
{
    char *source = format_string("%s/%s", entry->folder, name);
    bool ok = replace_content(&entry->file.names, old, new, source, replaced, err);
    free(source);
    return ok;
}

bool registry_apply(const struct registry_entry *entry, size_t *replaced, struct error *err)
{
    return put_copy(entry, "tuned", &entry->file.original, &entry->file.tuned, replaced, err);
}

/* Root's copies of one tuned file share a debug file. */
static void remove_debug_file_of(const struct registry *registry,
                                 const struct registry_entry *entry)
{
    for (size_t i = 0; i < registry->entries.count && geteuid() == 0; i++)
        if (&registry->entries.items[i] != entry &&
            fingerprints_match(&registry->entries.items[i].file.tuned, &entry->file.tuned))
            return;
    char *tuned = format_string("%s/tuned", entry->folder), *name = debug_file_name(tuned);
    remove_debug_file(name, tuned_file_path(&entry->file));
    free(name);
    free(tuned);
}

bool registry_remove(struct registry *registry, struct registry_entry *entry, size_t *restored,
                     struct error *err)
{
    char *incomplete = format_string("%s/%s", registry->folder, INCOMPLETE);
    bool ok = put_copy(entry, "original", &entry->file.tuned, &entry->file.original, restored, err);
    if (ok && entry->bundle)
        remove_debug_file_of(registry, entry);
    ok = ok &&
         (rename(entry->folder, incomplete) == 0 || FAIL_ERRNO(err, entry->folder, "remove it"));
    if (ok) {
        remove_tree(incomplete);
        free_entry(entry);
        size_t later = --registry->entries.count - (size_t)(entry - registry->entries.items);
        memmove(entry, entry + 1, later * sizeof *entry);
    }
    free(incomplete);
    return ok;
}

bool check_may_replace(const char *path, struct error *err)
{
    char *folder = folder_of(path);
    struct stat status;
    bool is_writable = access(folder, W_OK) == 0;
    int code = is_writable ? EPERM : errno;
    free(folder);
    if (is_writable && (geteuid() == 0 || (stat(path, &status) == 0 && status.st_uid == geteuid())))
        return true;
    return FAIL(err, path,
                code == EROFS ? "mount its file system writable" : "run the command with sudo",
                "cannot replace it: %s", strerror(code));
}
