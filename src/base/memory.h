/* Heap memory. Sizes that come from input are checked against the input before they get here, so
 * running out is not an error that callers handle: it ends in the handler set below. */
#pragma once
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))

/* `handler` must not return. The default aborts. */
void set_out_of_memory_handler(void (*handler)(void));
_Noreturn void out_of_memory(void);

/* Zeroed, never NULL; release with free(). */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
#define ALLOCATE(type, count) ((type *)allocate((count), sizeof(type)))
/* The added part is not zeroed. */
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* Zeroed pages straight from the kernel, huge ones where it has them. */
__attribute__((returns_nonnull)) void *allocate_pages(size_t size);
/* The same in small pages, for memory of which little is written. */
__attribute__((returns_nonnull)) void *allocate_sparse_pages(size_t size);
void free_pages(void *memory, size_t size);

__attribute__((returns_nonnull)) char *copy_string(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *format_string(const char *format, ...);
