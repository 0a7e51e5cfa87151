/* The functions of mimalloc that this library uses. The references are weak, so that a program
 * still starts, on the C library's allocator, where mimalloc is not installed. */
#pragma once
#include <mimalloc.h>

/* In 2.0.9, the aligned functions without an offset return misaligned blocks of 256 to 1,024 bytes.
 */
#define FOR_EACH_MIMALLOC_CALL(X) \
    X(mi_malloc)                  \
    X(mi_realloc)                 \
    X(mi_free)                    \
    X(mi_usable_size)             \
    X(mi_zalloc)                  \
    X(mi_malloc_aligned_at)       \
    X(mi_heap_malloc)             \
    X(mi_heap_malloc_aligned_at)  \
    X(mi_heap_new_in_arena)       \
    X(mi_manage_os_memory_ex)     \
    X(mi_option_set_default)      \
    X(mi_thread_done)

#define DECLARE_WEAK(name) extern __typeof__(name) name __attribute__((weak));
FOR_EACH_MIMALLOC_CALL(DECLARE_WEAK)

/* Whether all of them are defined. */
bool has_mimalloc(void);

/* The milliseconds for which free pages are kept. The option's number stayed when it was renamed.
 */
#if MI_MALLOC_VERSION < 211
#define mi_option_purge_delay mi_option_decommit_delay
#endif

/* mimalloc takes memory from the system in aligned segments of this size. */
enum { SEGMENT_BITS = 25, SEGMENT_SIZE = 1 << SEGMENT_BITS };
