/* Makes apt run `hone install --reapply` after dpkg. The hook runs a copy of hone that is in root's
 * registry, because the user's own hone may be writable by others, or may go away. Both functions
 * do nothing for an ordinary user, or on a system without apt. */
#pragma once
#include "base/error.h"

bool apt_hook_add(struct error *err);
void apt_hook_remove(void);
