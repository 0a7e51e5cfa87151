/* The user's folders, as the XDG Base Directory Specification places them. */
#pragma once
#include "base/memory.h"

#include <sys/stat.h>
#include <unistd.h>

/* Returns $VARIABLE/NAME, or else $HOME/IN_HOME/NAME. Returns NULL if the user has no home of their
 * own, as under a sudo that keeps HOME. The caller frees the result. */
static inline char *user_folder(const char *variable, const char *in_home, const char *name)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && base[0] == '/')
        return format_string("%s/%s", base, name);
    struct stat status;
    if (!home || stat(home, &status) != 0 || status.st_uid != geteuid())
        return NULL;
    return format_string("%s/%s/%s", home, in_home, name);
}
