/* Puts a bundle's files in place for this process and its descendants only. */
#pragma once
#include "base/listener.h"

/* Enters a private mount namespace, unless no file needs one. A file that cannot be used, such as
 * one whose original has changed, is left out; one warning names all of those. `libraries` is
 * as in allocator.h. */
bool enter_bundle(const char *folder, const char *libraries, const struct listener *listener,
                  struct error *err);
