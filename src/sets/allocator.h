/* The allocators that a tuned program can load, and the folders that it finds them in.
 * docs/allocator.md describes the scheme. `libraries` is hone's library folder, or NULL if hone
 * could not find it. */
#pragma once
#include "base/listener.h"

enum allocator {
    ALLOCATOR_GLIBC, /* as it is: the program loads nothing */
    ALLOCATOR_GLIBC_HUGE,
    ALLOCATOR_MIMALLOC,
    ALLOCATOR_MIMALLOC_HUGE,
    ALLOCATOR_COUNT
};
extern const char *const ALLOCATOR_NAMES[ALLOCATOR_COUNT];

/* ALLOCATOR_COUNT if there is none. */
enum allocator allocator_named(const char *name);

/* hone's own folder of that name for the program's architecture. Returns NULL, with `err` set, if
 * it is missing. */
char *find_allocator_folder(const char *libraries, const char *program, const char *name,
                            struct error *err);

/* Creates `to`, and makes its libraries those of `from`. Anyone may read them. */
bool copy_allocator_folder(const char *from, const char *to, struct error *err);

/* Whether the loader takes the folder's name literally in a run path. */
bool fits_in_search_path(const char *folder);

/* The search path for a program in a bundle. It lists only registries, as no one can write there
 * who could not also replace the program. */
char *bundle_search_path(const char *program, enum allocator allocator);

/* Puts the allocator in a registry's folder, which must be on the program's search path. */
bool install_allocator(const char *registry, const char *libraries, const char *program,
                       enum allocator allocator, const char *search_path, struct error *err);
void remove_allocators(const char *registry);

/* In a private mount namespace, shows hone's own folder in root's registry. It is read-only there,
 * because an uninstall empties the registry. */
bool mount_allocator(const char *libraries, const char *program, enum allocator allocator,
                     struct error *err);

void warn_of_missing_allocator(const char *program, const struct error *why,
                               const struct listener *listener);
