/* The record of the files that hone has replaced, with a copy of each original and of each tuned
 * file. Root's is in /var/lib/hone, and any other user's in their XDG state folder.
 *
 * A file's entry is a folder that appears whole before the file changes, and goes only after the
 * original is back. So whatever moment a process is killed at, the next one can finish or undo its
 * work. */
#pragma once
#include "base/listener.h"
#include "sets/tuned_file.h"

#define SYSTEM_REGISTRY "/var/lib/hone"

struct registry_entry {
    struct tuned_file file;
    char *bundle;     /* its absolute path; NULL for one run of `hone tune --in-place` */
    bool is_outdated; /* the apt hook found another file at the path, or none */
    char *folder;
};

struct registry {
    char *folder; /* NULL if the user has no home */
    int lock;     /* -1 if it is only read */
    VECTOR(struct registry_entry) entries;
};

/* Root's or the user's own. NULL if the user has no home. */
char *registry_folder(bool of_system);

/* Reads root's registry or the user's own, without changing it. A missing one is empty. */
bool registry_read(struct registry *registry, bool of_system, struct error *err);

/* Creates and locks the caller's registry, and undoes what a killed `hone tune --in-place` left. */
bool registry_open(struct registry *registry, const struct listener *listener, struct error *err);

/* Call it whether or not reading or opening succeeded. An open registry that is empty is removed.
 */
void registry_close(struct registry *registry);

bool registry_exists(void);

/* Returns the entry that has this path among its names, or NULL. */
struct registry_entry *registry_find(const struct registry *registry, const char *path);

/* Adds an entry for a file that holds its original, as the last of `entries`. */
bool registry_add(struct registry *registry, const struct tuned_file *file, const char *tuned_path,
                  const char *bundle, struct error *err);

/* Writes the entry's record again, after a change to `bundle` or `is_outdated`. */
bool registry_save(const struct registry_entry *entry, struct error *err);

/* Puts the tuned file at each name that holds the original, and counts those names. */
bool registry_apply(const struct registry_entry *entry, size_t *replaced, struct error *err);

/* Puts the original back at each name that holds the tuned file, counts those names, and removes
 * the entry. Later entries move down. */
bool registry_remove(struct registry *registry, struct registry_entry *entry, size_t *restored,
                     struct error *err);

/* Fails unless the caller may replace the file. */
bool check_may_replace(const char *path, struct error *err);
