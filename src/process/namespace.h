/* A private mount namespace, in which a file can be put at another's path. Other processes still
 * see the original. Both functions set errno on failure. */
#pragma once
#include <stdbool.h>

/* Moves this process, which must have one thread, into a new namespace. */
bool enter_private_mounts(void);

bool bind_over(const char *file, const char *path);
