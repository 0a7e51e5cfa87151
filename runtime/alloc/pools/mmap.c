/* Asks for huge pages in the pools that a program maps for itself, as GCC's garbage collector does.
 * A stack, a reservation or a mapping at a chosen address has other flags, and is left alone.
 * mimalloc's segments pass through here too, and so get the advice before their first page does. */
#include "alloc/huge_pages.h"
#include "modules/attributes.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* NULL while the loader starts the process. dlsym may allocate, so a call of mmap must not use it.
 */
static __typeof__(mmap) *next_mmap;

static void *own_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *pool = next_mmap ? next_mmap(address, size, protection, flags, fd, offset)
                           : (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags,
                                             (long)fd, offset);
    if (pool != MAP_FAILED && size >= HUGE_PAGE_SIZE && protection == (PROT_READ | PROT_WRITE) &&
        wants_huge_mapping(!address && flags == (MAP_PRIVATE | MAP_ANONYMOUS)))
        advise_range((uintptr_t)pool, (uintptr_t)pool + size);
    return pool;
}

EXPORTED __typeof__(mmap) mmap __attribute__((alias("own_mmap")));
EXPORTED __typeof__(mmap64) mmap64 __attribute__((alias("own_mmap")));

__attribute__((constructor)) static void find_next_mmap(void)
{
    next_mmap = dlsym(RTLD_NEXT, "mmap");
}
