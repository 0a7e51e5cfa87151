#include "interfaces.h"

/* The C library's functions, which other allocators also have under a prefix. */
#define STANDARD(prefix)                                                                         \
    {prefix "malloc", ALLOCATES, .size = 1}, {prefix "calloc", ALLOCATES, 2, .count = 1},        \
        {prefix "realloc", ALLOCATES, 2, .block = 1}, {prefix "memalign", ALLOCATES, .size = 2}, \
        {prefix "aligned_alloc", ALLOCATES, .size = 2}, {prefix "valloc", ALLOCATES, .size = 1}, \
        {prefix "pvalloc", ALLOCATES, .size = 1},                                                \
        {prefix "posix_memalign", STORES_BLOCK, .size = 3}, {prefix "free", FREES, .block = 1},  \
        {prefix "cfree", FREES, .block = 1}, {prefix "free_sized", FREES, .block = 1},           \
        {prefix "free_aligned_sized", FREES, .block = 1},                                        \
    {                                                                                            \
        prefix "malloc_usable_size", MEASURES, .block = 1                                        \
    }

#define JEMALLOC(prefix)                                                                    \
    {prefix "mallocx", ALLOCATES, .size = 1}, {prefix "rallocx", ALLOCATES, 2, .block = 1}, \
        {prefix "xallocx", RESIZES, 2, .block = 1}, {prefix "dallocx", FREES, .block = 1},  \
    {                                                                                       \
        prefix "sdallocx", FREES, .block = 1                                                \
    }

/* mimalloc has each of these for the default heap, and for a heap in a first argument. */
#define WITH_HEAP(name, effect, size, count, block)                                          \
    {"mi_" name, effect, size, count, block},                                                \
    {                                                                                        \
        "mi_heap_" name, effect, (size) + !!(size), (count) + !!(count), (block) + !!(block) \
    }
#define WITH_ALIGNMENT(name, size, count, block)                   \
    WITH_HEAP(name, ALLOCATES, size, count, block),                \
        WITH_HEAP(name "_aligned", ALLOCATES, size, count, block), \
        WITH_HEAP(name "_aligned_at", ALLOCATES, size, count, block)

const struct allocator_function ALLOCATOR_FUNCTIONS[] = {
    STANDARD(""),
    STANDARD("__libc_"),

    JEMALLOC(""),
    JEMALLOC("je_"),
    STANDARD("je_"),

    STANDARD("tc_"),
    {"tc_malloc_skip_new_handler", ALLOCATES, .size = 1},
    {"tc_new", ALLOCATES, .size = 1},
    {"tc_new_nothrow", ALLOCATES, .size = 1},
    {"tc_new_aligned", ALLOCATES, .size = 1},
    {"tc_newarray", ALLOCATES, .size = 1},
    {"tc_newarray_nothrow", ALLOCATES, .size = 1},
    {"tc_newarray_aligned", ALLOCATES, .size = 1},
    {"tc_delete", FREES, .block = 1},
    {"tc_delete_sized", FREES, .block = 1},
    {"tc_delete_aligned", FREES, .block = 1},
    {"tc_deletearray", FREES, .block = 1},
    {"tc_deletearray_sized", FREES, .block = 1},
    {"tc_deletearray_aligned", FREES, .block = 1},

    WITH_ALIGNMENT("malloc", 1, 0, 0),
    WITH_ALIGNMENT("zalloc", 1, 0, 0),
    WITH_ALIGNMENT("calloc", 2, 1, 0),
    WITH_ALIGNMENT("realloc", 2, 0, 1),
    WITH_ALIGNMENT("rezalloc", 2, 0, 1),
    WITH_ALIGNMENT("recalloc", 3, 2, 1),
    WITH_HEAP("malloc_small", ALLOCATES, 1, 0, 0),
    WITH_HEAP("mallocn", ALLOCATES, 2, 1, 0),
    WITH_HEAP("reallocn", ALLOCATES, 3, 2, 1),
    WITH_HEAP("reallocf", ALLOCATES_OR_FREES, 2, 0, 1),
    WITH_HEAP("strdup", COPIES_STRING, 0, 0, 0),
    WITH_HEAP("strndup", COPIES_STRING, 0, 0, 0),
    {"mi_zalloc_small", ALLOCATES, .size = 1},
    {"mi_memalign", ALLOCATES, .size = 2},
    {"mi_aligned_alloc", ALLOCATES, .size = 2},
    {"mi_valloc", ALLOCATES, .size = 1},
    {"mi_pvalloc", ALLOCATES, .size = 1},
    {"mi_posix_memalign", STORES_BLOCK, .size = 3},
    {"mi_reallocarray", ALLOCATES, 3, 2, 1},
    {"mi_reallocarr", REPLACES_STORED, 3, .count = 2},
    {"mi_aligned_recalloc", ALLOCATES, 3, 2, 1},
    {"mi_aligned_offset_recalloc", ALLOCATES, 3, 2, 1},
    {"mi_expand", ALLOCATES, 2, .block = 1},
    {"mi_new", ALLOCATES, .size = 1},
    {"mi_new_nothrow", ALLOCATES, .size = 1},
    {"mi_new_aligned", ALLOCATES, .size = 1},
    {"mi_new_aligned_nothrow", ALLOCATES, .size = 1},
    {"mi_new_n", ALLOCATES, 2, .count = 1},
    {"mi_new_realloc", ALLOCATES, 2, .block = 1},
    {"mi_new_reallocn", ALLOCATES, 3, 2, 1},
    {"mi_heap_alloc_new", ALLOCATES, .size = 2},
    {"mi_heap_alloc_new_n", ALLOCATES, 3, .count = 2},
    {"mi_free", FREES, .block = 1},
    {"mi_cfree", FREES, .block = 1},
    {"mi_free_size", FREES, .block = 1},
    {"mi_free_aligned", FREES, .block = 1},
    {"mi_free_size_aligned", FREES, .block = 1},
    {"mi_heap_destroy", .effect = DESTROYS_HEAP},
};

const size_t ALLOCATOR_FUNCTION_COUNT = sizeof ALLOCATOR_FUNCTIONS / sizeof *ALLOCATOR_FUNCTIONS;
