#include "cli/installed.h"

#include "base/memory.h"

#include <unistd.h>

/* `built` and `installed` are relative to the folder of hone's executable. */
static char *find_folder(const char *built, const char *installed, const char *name,
                         struct error *err)
{
    char *home = realpath("/proc/self/exe", NULL), *found = NULL;
    if (!home) {
        error_set_errno(err, "/proc/self/exe", "find hone's own folder");
        return NULL;
    }
    *strrchr(home, '/') = '\0';
    const char *const ways[] = {built, installed};
    for (size_t i = 0; i < COUNT_OF(ways) && !found; i++) {
        char *folder = format_string("%s/%s", home, ways[i]);
        char *path = format_string("%s/%s", folder, name);
        if (access(path, R_OK) == 0)
            found = realpath(folder, NULL);
        free(path);
        free(folder);
    }
    if (!found)
        error_set(err, name,
                  "install hone again; another architecture's library needs its gcc at build time",
                  "it is in neither %s/%s nor %s/%s", home, built, home, installed);
    free(home);
    return found;
}

char *find_library_folder(const char *name, struct error *err)
{
    return find_folder("lib", HONE_TO_LIBRARIES, name, err);
}

char *find_header_folder(const char *name, struct error *err)
{
    return find_folder("include", HONE_TO_HEADERS, name, err);
}
