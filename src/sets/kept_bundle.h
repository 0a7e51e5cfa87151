/* `hone install --auto-refresh` keeps a copy of the bundle in the registry, because the apt hook
 * must not trust a folder that another user could change. `name` is the bundle's absolute path. */
#pragma once
#include "sets/registry.h"

/* The caller frees it. The folder exists only if the bundle is kept. */
char *kept_bundle_folder(const struct registry *registry, const char *name);

bool keep_bundle(const struct registry *registry, const char *name, struct error *err);
void drop_kept_bundle(const struct registry *registry, const char *name);

/* Drops each copy that no installed file came from. */
void drop_idle_bundles(const struct registry *registry);

/* Adds the names of the caller's kept bundles that have an outdated file, and their copies'
 * folders.
 */
bool list_outdated_bundles(string_vector *names, string_vector *folders, struct error *err);
