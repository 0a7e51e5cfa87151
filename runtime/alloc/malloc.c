/* malloc and its relatives, on mimalloc. Where the two allocators differ in what a program can rely
 * on, these follow glibc: every block is aligned to 16 bytes, realloc to size 0 frees, memalign
 * rounds its alignment up, and errno changes only on failure. */
#include "cold.h"
#include "gate.h"
#include "glibc_calls.h"
#include "huge_pages.h"
#include "mimalloc_calls.h"
#include "operators.h"
#include "variant.h"

#include "modules/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum { NATURAL_ALIGNMENT = 16 };

/* Giving free pages back splits the huge page around them. mimalloc would do so after 25 ms. */
enum { HUGE_PURGE_DELAY_MILLISECONDS = 1000 };

static enum { BACKEND_UNKNOWN, BACKEND_MIMALLOC, BACKEND_GLIBC } backend;
static bool uses_huge_pages;
static THREAD_LOCAL bool has_mapped_segment;

static void end_thread(void)
{
    cold_forget_thread();
    mi_thread_done();
}

/* The loader may allocate before any constructor has run, but only while there is one thread. */
static bool uses_mimalloc(void)
{
    if (UNLIKELY(backend == BACKEND_UNKNOWN)) {
        backend = has_mimalloc() ? BACKEND_MIMALLOC : BACKEND_GLIBC;
        if (backend == BACKEND_MIMALLOC)
            gate_start(end_thread);
    }
    if (UNLIKELY(backend == BACKEND_GLIBC))
        gate_stay_outside();
    return backend == BACKEND_MIMALLOC;
}

static inline size_t padded(size_t size)
{
    return size < NATURAL_ALIGNMENT ? NATURAL_ALIGNMENT : size;
}

/* A thread's first segment does not count, so that a small heap keeps small pages. */
bool wants_huge_mapping(bool is_pool)
{
    if (backend != BACKEND_MIMALLOC)
        return false;
    if (!own_slot->is_inside)
        return is_pool;
    bool had_segment = has_mapped_segment;
    has_mapped_segment = true;
    return had_segment;
}

/* The start of a segment has been touched by now, so it keeps small pages. */
__attribute__((noinline, cold)) static void *note_failure_or_region(void *block)
{
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    remember_region(block);
    if (uses_huge_pages && !cold_arena_holds(block)) {
        advise_region(block);
        advise_range((uintptr_t)block, (uintptr_t)block + mi_usable_size(block));
    }
    return block;
}

static inline void *finish(void *block)
{
    return UNLIKELY(!is_in_known_region(block)) ? note_failure_or_region(block) : block;
}

/* `alignment` is 0 or a power of two. */
__attribute__((noinline)) static void *allocate(size_t size, size_t alignment)
{
    bool is_cold = next_block_is_cold;
    next_block_is_cold = false;
    if (!uses_mimalloc())
        return alignment ? __libc_memalign(alignment, size) : __libc_malloc(size);
    int old_errno = errno;
    size = padded(size);
    alignment = alignment > NATURAL_ALIGNMENT ? alignment : 0;
    enum passage passage = gate_enter();
    void *block = is_cold ? cold_allocate(size, alignment) : NULL;
    if (!block)
        block = alignment ? mi_malloc_aligned_at(size, alignment, 0) : mi_malloc(size);
    gate_leave(passage);
    errno = old_errno;
    return finish(block);
}

static void *own_malloc(size_t size)
{
    struct slot *slot = own_slot;
    if (UNLIKELY(next_block_is_cold) || UNLIKELY(!gate_try_enter(slot)))
        return allocate(size, 0);
    void *block = mi_malloc(padded(size));
    gate_leave_slot(slot);
    return finish(block);
}

__attribute__((noinline)) static void free_slowly(void *block)
{
    if (!block)
        return gate_leave_slot(own_slot);
    if (!uses_mimalloc())
        return __libc_free(block);
    int old_errno = errno;
    enum passage passage = gate_enter();
    mi_free(block);
    gate_leave(passage);
    errno = old_errno;
}

static void own_free(void *block)
{
    struct slot *slot = own_slot;
    if (UNLIKELY(!gate_try_enter(slot)))
        return free_slowly(block);
    mi_free(block);
    gate_leave_slot(slot);
}

/* The allocators refuse SIZE_MAX. */
static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

/* Without a block, the new one is zeroed. */
__attribute__((noinline)) static void *resize_slowly(void *block, size_t size)
{
    if (!uses_mimalloc())
        return block ? __libc_realloc(block, size) : __libc_calloc(1, size);
    int old_errno = errno;
    enum passage passage = gate_enter();
    block = block ? mi_realloc(block, padded(size)) : mi_zalloc(padded(size));
    gate_leave(passage);
    errno = old_errno;
    return finish(block);
}

static void *own_calloc(size_t count, size_t size)
{
    struct slot *slot = own_slot;
    if (UNLIKELY(!gate_try_enter(slot)))
        return resize_slowly(NULL, product(count, size));
    void *block = mi_zalloc(padded(product(count, size)));
    gate_leave_slot(slot);
    return finish(block);
}

static void *own_realloc(void *block, size_t size)
{
    if (!block)
        return own_malloc(size);
    if (size == 0) {
        own_free(block);
        return NULL;
    }
    struct slot *slot = own_slot;
    if (UNLIKELY(!gate_try_enter(slot)))
        return resize_slowly(block, size);
    block = mi_realloc(block, padded(size));
    gate_leave_slot(slot);
    return finish(block);
}

static void *own_memalign(size_t alignment, size_t size)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    size_t power = NATURAL_ALIGNMENT;
    while (power < alignment)
        power *= 2;
    return allocate(size, power);
}

static int own_posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof *result || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(size, alignment);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

static void *own_valloc(size_t size)
{
    return allocate(size, getauxval(AT_PAGESZ));
}

static void *own_pvalloc(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return allocate(size > PTRDIFF_MAX ? size : (size + page - 1) & -page, page);
}

/* glibc has no second name for this one. */
static size_t (*glibc_usable_size)(void *block);

static size_t own_usable_size(void *block)
{
    if (uses_mimalloc())
        return mi_usable_size(block);
    if (!glibc_usable_size)
        glibc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    return glibc_usable_size(block);
}

/* glibc's reallocarray, strdup and the like call these. */
#define FOR_EACH_FUNCTION(X)              \
    X(malloc, own_malloc)                 \
    X(free, own_free)                     \
    X(calloc, own_calloc)                 \
    X(realloc, own_realloc)               \
    X(memalign, own_memalign)             \
    X(aligned_alloc, own_memalign)        \
    X(posix_memalign, own_posix_memalign) \
    X(valloc, own_valloc)                 \
    X(pvalloc, own_pvalloc)               \
    X(malloc_usable_size, own_usable_size)

#define EXPORT_AS(name, function) EXPORTED __typeof__(name) name __attribute__((alias(#function)));
FOR_EACH_FUNCTION(EXPORT_AS)

/* A library that is loaded with RTLD_DEEPBIND, and dlsym on glibc's handle, look in glibc first.
 * They would pass mimalloc's blocks to its free, so its symbols are pointed at these functions. */
static void redirect_glibc(const struct dynamic_module *module, void *is_decided)
{
    if (*(bool *)is_decided || !module_function(module, "malloc"))
        return;
    /* An earlier definition, as in a preloaded allocator, is the one that the program uses. */
    *(bool *)is_decided = true;
    if (!module->follows_this_library || !module_function(module, "gnu_get_libc_version"))
        return;
#define REDIRECTION(name, function) {#name, (uintptr_t)(function)},
    const struct redirection redirections[] = {FOR_EACH_FUNCTION(REDIRECTION)};
    module_redirect(module, redirections, sizeof redirections / sizeof *redirections);
}

/* It runs before every other constructor, glibc's included, so `environ` is not set yet. */
__attribute__((constructor)) static void on_load(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    int old_errno = errno;
    uses_huge_pages = wants_huge_pages(environment);
    if (uses_mimalloc())
        for_each_module(redirect_glibc, &(bool){false});
    if (uses_mimalloc() && uses_huge_pages)
        mi_option_set_default(mi_option_purge_delay, HUGE_PURGE_DELAY_MILLISECONDS);
    prepare_operators();
    errno = old_errno;
}
