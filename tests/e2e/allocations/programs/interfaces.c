/* Calls an allocator's own interface. Each function leaves 1,000 bytes live, and frees the rest. */
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noinline))
enum { COUNT = 100 };
void *volatile kept;
void *blocks[COUNT];

#if defined(MIMALLOC)
#include <mimalloc.h>
#define OWN_MALLOC(size) mi_zalloc_aligned(size, 8)
#define OWN_REALLOC(block, size) mi_reallocn(block, (size) / 2, 2)
#define OWN_FREE(block, size) mi_free_size(block, size)
#elif defined(JEMALLOC)
void *mallocx(size_t, int), *rallocx(void *, size_t, int), sdallocx(void *, size_t, int);
#define OWN_MALLOC(size) mallocx(size, 0)
#define OWN_REALLOC(block, size) rallocx(block, size, 0)
#define OWN_FREE(block, size) sdallocx(block, size, 0)
#elif defined(TCMALLOC)
void *tc_calloc(size_t, size_t), *tc_realloc(void *, size_t), tc_free(void *);
#define OWN_MALLOC(size) tc_calloc(1, size)
#define OWN_REALLOC tc_realloc
#define OWN_FREE(block, size) tc_free(block)
#else
void *__libc_malloc(size_t), *__libc_realloc(void *, size_t), __libc_free(void *);
#define OWN_MALLOC __libc_malloc
#define OWN_REALLOC __libc_realloc
#define OWN_FREE(block, size) __libc_free(block)
void *mallocx(size_t, int) __attribute__((weak));
#endif

/* The smallest blocks lie next to each other. */
SITE void own_to_standard(void)
{
    for (int i = 0; i < COUNT; i++)
        blocks[i] = OWN_MALLOC(8);
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
    kept = OWN_MALLOC(1000);
}

SITE void standard_to_own(void)
{
    for (int i = 0; i < COUNT; i++)
        blocks[i] = malloc(8);
    for (int i = 0; i < COUNT; i++)
        OWN_FREE(blocks[i], 8);
    kept = OWN_REALLOC(malloc(10), 1000);
}

#if defined(MIMALLOC)
SITE void in_heap(void)
{
    mi_heap_t *heap = mi_heap_new();
    for (int i = 0; i < COUNT; i++)
        mi_heap_strdup(heap, "1234567");
    mi_heap_destroy(heap);
    mi_posix_memalign((void **)&kept, 64, 1000);
}
#endif

int main(void)
{
    own_to_standard();
    standard_to_own();
#if defined(MIMALLOC)
    in_heap();
#elif !defined(JEMALLOC) && !defined(TCMALLOC)
    if (mallocx) /* programs test for jemalloc this way */
        return 1;
#endif
    return 0;
}
