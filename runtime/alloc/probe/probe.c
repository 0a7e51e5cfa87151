/* Stands in for the allocator during one run of `hone tune --allocator`, and reports the libraries
 * that the program loads and how. It changes nothing in the process. */
#include "alloc/fallback.h"
#include "alloc/probe/report.h"
#include "modules/attributes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static char report_path[PATH_MAX];
static struct link_map *own_map, *mimalloc_map; /* the second only if this library loaded it */

/* The file is opened each time, as the program may close or count its descriptors. */
static void report(enum probe_record kind, const char *text)
{
    char letter = (char)kind;
    const struct iovec parts[] = {{&letter, 1}, {(void *)text, strlen(text) + 1}};
    int fd = open(report_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0) {
        (void)!writev(fd, parts, 2);
        close(fd);
    }
}

static void report_library(const char *name)
{
    char path[PATH_MAX];
    if (strchr(name, '/') && realpath(name, path))
        report(PROBE_LIBRARY, path);
}

/* Stops at the first module if nothing has been loaded since the last listing. */
static int report_module(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    static unsigned long long reported;
    if (!*(unsigned long long *)loads) {
        *(unsigned long long *)loads = info->dlpi_adds;
        if (reported == info->dlpi_adds)
            return 1;
        reported = info->dlpi_adds;
    }
    if (info->dlpi_name != own_map->l_name &&
        (!mimalloc_map || info->dlpi_name != mimalloc_map->l_name))
        report_library(info->dlpi_name);
    return 0;
}

__attribute__((destructor)) static void report_modules(void)
{
    if (own_map)
        dl_iterate_phdr(report_module, &(unsigned long long){0});
}

static void path_beside(char path[PATH_MAX], const char *file, const char *name)
{
    snprintf(path, PATH_MAX, "%.*s/%s", (int)(strrchr(file, '/') - file), file, name);
}

static void find_own_folder(void)
{
    Dl_info own;
    if (!own_map && dladdr1(report_path, &own, (void **)&own_map, RTLD_DL_LINKMAP))
        path_beside(report_path, own.dli_fname, PROBE_REPORT);
}

/* glibc's own, in the version that every architecture has. */
#define NEXT(function) ((__typeof__(&(function)))dlvsym(RTLD_NEXT, #function, "GLIBC_2.34"))

/* Out of line, so that its callers have no frame to keep. */
__attribute__((noinline)) static void note_loader_call(const char *name, int flags)
{
    int old_errno = errno;
    find_own_folder();
    report_modules();
    if (name)
        report_library(name);
    if (name && flags & RTLD_DEEPBIND)
        report(PROBE_DEEPBIND, name);
    errno = old_errno;
}

/* The last call must be a jump, because dlopen searches the paths of the module that calls it. */
EXPORTED void *dlopen(const char *file, int mode)
{
    note_loader_call(file, mode);
    return NEXT(dlopen)(file, mode);
}

/* These two report a library that is gone by the exit, or whose process is killed. */
EXPORTED void *dlsym(void *handle, const char *name)
{
    note_loader_call(NULL, 0);
    return NEXT(dlsym)(handle, name);
}

EXPORTED int dlclose(void *handle)
{
    note_loader_call(NULL, 0);
    return NEXT(dlclose)(handle);
}

static void look_for_fallback(void)
{
    Dl_info libc;
    char path[PATH_MAX];
    if (!dladdr(NEXT(dlclose), &libc))
        return;
    path_beside(path, libc.dli_fname, FALLBACK_LIBRARY);
    if (access(path, R_OK) != 0)
        report(PROBE_NO_FALLBACK, path);
}

/* Loaded like this, mimalloc serves nothing. */
static void look_for_mimalloc(void)
{
    if (NEXT(dlopen)(MIMALLOC_LIBRARY, RTLD_LAZY | RTLD_NOLOAD))
        return;
    void *handle = NEXT(dlopen)(MIMALLOC_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (handle)
        dlinfo(handle, RTLD_DI_LINKMAP, &mimalloc_map);
    else
        report(PROBE_NO_MIMALLOC, dlerror());
}

__attribute__((constructor)) static void on_load(void)
{
    int old_errno = errno;
    find_own_folder();
    report_modules();
    look_for_fallback();
    look_for_mimalloc();
    errno = old_errno;
}
