/* Records the calls that bypass this library's malloc: those of an allocator's own interface, such
 * as mi_malloc and mallocx, and those of libraries loaded with RTLD_DEEPBIND. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whether mimalloc, jemalloc or TCMalloc is. */
bool other_allocator_is_loaded(void);

/* Once, at start-up. Returns heap_loss bits for the allocations that will still be missed. */
uint32_t hooks_install(void);
