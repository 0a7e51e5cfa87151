/* Puts a bundle's files in place of the originals, and takes them out again. Each function lists
 * the files that it dealt with in `done`, even if it then fails, with the state that it left them
 * in. */
#pragma once
#include "base/listener.h"
#include "sets/status.h"

/* Skips a file whose original has changed or is missing, with a warning. Fails if that leaves none.
 * `libraries` is as in allocator.h. `refreshes_itself` is --auto-refresh; see kept_bundle.h. */
bool install_bundle(const char *folder, const char *libraries, bool refreshes_itself,
                    status_vector *done, const struct listener *listener, struct error *err);

/* After a refresh: if the bundle is installed, installs its current files, except those that
 * another bundle has taken over. `kept_name` is NULL unless `folder` is the registry's copy of that
 * bundle. A failure with one file is a warning. */
bool reinstall_bundle(const char *folder, const char *kept_name, const struct listener *listener,
                      struct error *err);

/* Restores the files that were installed from `folder`, which need not exist any more, or from a
 * copy of it. With NULL, restores every installed file. */
bool uninstall_bundle(const char *folder, status_vector *done, const struct listener *listener,
                      struct error *err);

/* After a package manager has run: installs each tuned file again if its original is back, and
 * otherwise marks it outdated. Reads only the registry. A failure with one file is a warning. */
bool reapply_installed(status_vector *done, const struct listener *listener, struct error *err);
