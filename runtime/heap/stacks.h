/* From the registers at an allocation to its context. */
#pragma once
#include "modules/attributes.h"

#include <stdbool.h>
#include <stdint.h>

struct caller {
    uintptr_t return_address, stack_pointer, frame_pointer;
};

/* For use in an exported function itself, which it makes keep a frame pointer. */
#define CALLER                                                                                 \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                     *(const uintptr_t *)__builtin_frame_address(0)})

/* The caller of an operator new that has yet to call malloc; else its stack pointer is 0. It saves
 * unwinding the operator's frames. */
extern THREAD_LOCAL struct caller operator_caller;

enum { OPERATOR_FRAMES_SIZE = 512 }; /* one that is further off was left behind by a longjmp */

/* Returns `caller`, or the caller of the operator new that it is part of, copied into `storage`. */
static inline const struct caller *take_outer_caller(const struct caller *caller,
                                                     struct caller *storage)
{
    bool is_in_operator =
        operator_caller.stack_pointer - caller->stack_pointer < OPERATOR_FRAMES_SIZE;
    if (is_in_operator)
        *storage = operator_caller;
    operator_caller.stack_pointer = 0;
    return is_in_operator ? storage : caller;
}

/* Once, after `depth_limit` is set. */
void stacks_start(void);

/* The first half of context_of: walks the stack, starts loading the entry of its context, and
 * returns the key of that entry. Work that comes before context_with_key hides the cache miss. */
uint64_t context_key_of(const struct caller *caller);

/* Adds the context if it is new. 0, the context without a stack, if there is no room for it. */
uint32_t context_of(const struct caller *caller);

/* The same for a stack of which only the innermost call is known. */
uint32_t context_of_call(uintptr_t return_address);
