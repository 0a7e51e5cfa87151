/* A private mount namespace, in which a file can be put at another's path. Other processes still
 * see the original. The functions set errno on failure. */
#pragma once
#include <stdbool.h>

/* Moves this process, which must have one thread, into a new namespace. */
bool enter_private_mounts(void);

bool bind_over(const char *file, const char *path);
bool bind_read_only(const char *folder, const char *path);

/* Creates the folder. If the user may not, its nearest parent that exists is replaced, in this
 * namespace, by a stand-in that shows the same files. */
bool make_mount_point(const char *folder);
