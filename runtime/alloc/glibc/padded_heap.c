/* The allocator "glibc-huge": glibc's own, which grows its heap in large steps and gets huge pages
 * for them. Every block is still glibc's, so free, mallinfo and the rest need no wrapper. */
#include "alloc/glibc_calls.h"
#include "alloc/huge_pages.h"
#include "modules/attributes.h"

#include <malloc.h>
#include <unistd.h>

/* Setting any of these stops glibc from adapting the others, so all three are set. Blocks from the
 * threshold on get mappings of their own; it is the highest that glibc takes. */
enum { TOP_PAD = 32 << 20, TRIM_THRESHOLD = 128 << 20, MMAP_THRESHOLD = 32 << 20 };

/* Below the threshold by more than a block's header. */
enum { LARGE_SIZE = MMAP_THRESHOLD / 2 };

extern void *__curbrk; /* what sbrk(0) returns */

static uintptr_t first_break, advised_break;

/* A mapping of its own is advised whole, because mremap cannot move one that has been split. */
__attribute__((noinline, cold)) static void *advise(void *block, size_t size)
{
    uintptr_t start = (uintptr_t)block, end = (uintptr_t)__curbrk;
    if (__atomic_exchange_n(&advised_break, end, __ATOMIC_RELAXED) != end && first_break)
        advise_range(first_break, end);
    if (block && size >= LARGE_SIZE) {
        advise_range(start, start + malloc_usable_size(block));
    } else if (block && !is_in_known_region(block)) {
        remember_region(block);
        if (start > end)
            advise_region(block);
    }
    return block;
}

static inline void *finish(void *block, size_t size)
{
    bool is_new = (uintptr_t)__curbrk != __atomic_load_n(&advised_break, __ATOMIC_RELAXED) ||
                  size >= LARGE_SIZE || !is_in_known_region(block);
    return UNLIKELY(is_new) ? advise(block, size) : block;
}

/* glibc's allocator maps memory by a name of its own. */
bool wants_huge_mapping(bool is_pool)
{
    return is_pool;
}

EXPORTED void *malloc(size_t size)
{
    return finish(__libc_malloc(size), size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    return finish(__libc_calloc(nmemb, size), nmemb * size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    return finish(__libc_realloc(ptr, size), size);
}

__attribute__((constructor)) static void on_load(void)
{
    mallopt(M_TOP_PAD, TOP_PAD);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    first_break = (uintptr_t)sbrk(0);
}
