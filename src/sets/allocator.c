#include "sets/allocator.h"

#include "alloc/fallback.h"
#include "base/path.h"
#include "base/temporary.h"
#include "process/namespace.h"
#include "sets/durable.h"
#include "sets/registry.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ALLOCATORS "allocators"

const char *const ALLOCATOR_NAMES[] = {"glibc", "glibc-huge", "mimalloc", "mimalloc-huge"};

/* The program loads the last, which needs the first. Not every allocator has both. */
static const char *const LIBRARIES[] = {"libhone-mimalloc.so.1", FALLBACK_LIBRARY};

enum allocator allocator_named(const char *name)
{
    enum allocator allocator = ALLOCATOR_GLIBC;
    while (allocator < ALLOCATOR_COUNT && strcmp(ALLOCATOR_NAMES[allocator], name) != 0)
        allocator++;
    return allocator;
}

static const char *architecture_of(const char *program)
{
    Elf64_Ehdr header = {0};
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, &header, sizeof header) == sizeof header;
    if (fd >= 0)
        close(fd);
    return is_read && header.e_machine == EM_AARCH64 ? "aarch64" : "x86_64";
}

char *find_allocator_folder(const char *libraries, const char *program, const char *name,
                            struct error *err)
{
    char *folder = format_string("%s/hone/%s/" ALLOCATORS "/%s", libraries ?: "lib",
                                 architecture_of(program), name);
    if (libraries && is_folder(folder))
        return folder;
    error_set(err, folder, "install hone again", "this folder of hone's libraries is missing");
    free(folder);
    return NULL;
}

bool copy_allocator_folder(const char *from, const char *to, struct error *err)
{
    mode_t mask = umask(022);
    bool ok = make_folders(to, 0755) || FAIL_ERRNO(err, to, "create it");
    for (size_t i = 0; ok && i < COUNT_OF(LIBRARIES); i++) {
        char *source = format_string("%s/%s", from, LIBRARIES[i]);
        char *path = format_string("%s/%s", to, LIBRARIES[i]);
        ok = (i + 1 < COUNT_OF(LIBRARIES) && !is_regular_file(source)) ||
             copy_durably(path, source, 0644, err);
        free(path);
        free(source);
    }
    umask(mask);
    return ok;
}

bool fits_in_search_path(const char *folder)
{
    return folder[0] == '/' && !strpbrk(folder, ":$");
}

static char *folder_in_registry(const char *registry, const char *program, enum allocator allocator)
{
    return format_string("%s/" ALLOCATORS "/%s/%s", registry, architecture_of(program),
                         ALLOCATOR_NAMES[allocator]);
}

char *bundle_search_path(const char *program, enum allocator allocator)
{
    struct stat status;
    bool is_users = geteuid() != 0 && stat(program, &status) == 0 && status.st_uid == geteuid();
    char *system = folder_in_registry(SYSTEM_REGISTRY, program, allocator);
    char *registry = is_users ? registry_folder(false) : NULL;
    if (!registry || !fits_in_search_path(registry)) {
        free(registry);
        return system;
    }
    char *own = folder_in_registry(registry, program, allocator);
    char *both = format_string("%s:%s", system, own);
    free(own);
    free(registry);
    free(system);
    return both;
}

static bool lists_folder(const char *search_path, const char *folder)
{
    char *list = format_string(":%s:", search_path), *item = format_string(":%s:", folder);
    bool is_listed = strstr(list, item) != NULL;
    free(item);
    free(list);
    return is_listed;
}

/* The loader gives up on a library that it can open but not map. */
static bool check_allows_libraries(const char *folder, struct error *err)
{
    struct statvfs system;
    return statvfs(folder, &system) != 0 || !(system.f_flag & ST_NOEXEC) ||
           FAIL(err, folder, NULL, "its file system is mounted noexec");
}

bool install_allocator(const char *registry, const char *libraries, const char *program,
                       enum allocator allocator, const char *search_path, struct error *err)
{
    char *from = find_allocator_folder(libraries, program, ALLOCATOR_NAMES[allocator], err);
    char *to = folder_in_registry(registry, program, allocator);
    bool ok = from && check_allows_libraries(registry, err) &&
              (lists_folder(search_path, to) ||
               FAIL(err, to, NULL, "the program does not look there, as another user tuned it")) &&
              copy_allocator_folder(from, to, err);
    free(to);
    free(from);
    return ok;
}

/* A program that starts meanwhile must not find half of an allocator. */
void remove_allocators(const char *registry)
{
    char *folder = format_string("%s/" ALLOCATORS, registry);
    char *aside = format_string("%s.removed", folder);
    remove_tree(aside);
    rename(folder, aside);
    remove_tree(aside);
    remove_tree(folder);
    free(aside);
    free(folder);
}

bool mount_allocator(const char *libraries, const char *program, enum allocator allocator,
                     struct error *err)
{
    char *from = find_allocator_folder(libraries, program, ALLOCATOR_NAMES[allocator], err);
    char *to = folder_in_registry(SYSTEM_REGISTRY, program, allocator);
    bool ok = from && check_allows_libraries(from, err) &&
              (is_same_file(from, to) || (make_mount_point(to) && bind_read_only(from, to)) ||
               FAIL_ERRNO(err, to, "mount the allocator there"));
    free(to);
    free(from);
    return ok;
}

void warn_of_missing_allocator(const char *program, const struct error *why,
                               const struct listener *listener)
{
    tell_warning(listener, "%s will run with glibc's allocator as it is: %s: %s", program,
                 why->file, why->cause);
}
