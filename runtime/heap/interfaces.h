/* The functions of the allocators that hone knows, and what their arguments mean. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum effect {
    ALLOCATES,          /* returns the block. It replaces the one in argument `block`, if any */
    ALLOCATES_OR_FREES, /* the same, and the old block is freed even on failure */
    STORES_BLOCK,       /* returns 0, and stores the block through its first argument */
    REPLACES_STORED,    /* the same, and it replaces the block that was stored there */
    COPIES_STRING,      /* returns a block that a string fills */
    RESIZES,            /* the block stays in place, and the result is its usable size */
    FREES,
    MEASURES,      /* returns the block's usable size */
    DESTROYS_HEAP, /* frees all the blocks of a mimalloc heap */
};

/* Arguments are numbered from 1, and 0 stands for none. */
struct allocator_function {
    const char *name;
    enum effect effect;
    uint8_t size, count; /* the block's size is the product of these */
    uint8_t block;
};

extern const struct allocator_function ALLOCATOR_FUNCTIONS[];
extern const size_t ALLOCATOR_FUNCTION_COUNT;
