/* From the registers at an allocation to its context. */
#pragma once
#include <stdint.h>

struct caller {
    uintptr_t return_address, stack_pointer, frame_pointer;
};

/* For use in an exported function itself, which it makes keep a frame pointer. */
#define CALLER                                                                                 \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                     *(const uintptr_t *)__builtin_frame_address(0)})

/* Adds the context if it is new. 0, the context without a stack, if there is no room for it. */
uint32_t context_of(const struct caller *caller);

/* The loader is freeing this block. If it described a library, the library's addresses are free for
 * another. */
void stacks_forget_library(const void *block);
