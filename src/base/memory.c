#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

static void (*out_of_memory_handler)(void);

void set_out_of_memory_handler(void (*handler)(void))
{
    out_of_memory_handler = handler;
}

void out_of_memory(void)
{
    if (out_of_memory_handler)
        out_of_memory_handler();
    abort();
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count ? count : 1, size ? size : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

static void *map_zeros(size_t size, int advice)
{
    void *memory =
        mmap(NULL, size ? size : 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory();
    if (size >= HUGE_PAGE_SIZE)
        madvise(memory, size, advice);
    return memory;
}

void *allocate_pages(size_t size)
{
    return map_zeros(size, MADV_HUGEPAGE);
}

void *allocate_sparse_pages(size_t size)
{
    return map_zeros(size, MADV_NOHUGEPAGE);
}

void free_pages(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size ? size : 1);
}

char *copy_string(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size, 1), text, size);
}

char *format_string(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    return text;
}
