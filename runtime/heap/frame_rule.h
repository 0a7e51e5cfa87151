/* How to get from a call's frame to its caller's, boiled down from .eh_frame. */
#pragma once
#include <stdint.h>

enum frame_base {
    BASE_NONE,  /* the outermost frame, or one that takes more than this can say */
    BASE_STACK, /* the frame's address is the stack pointer plus `offset` */
    BASE_FRAME, /* or the frame pointer plus it */
    BASE_SAVED, /* or is stored there, in a function that has aligned its stack */
};

enum saved_pointer {
    POINTER_KEPT,
    POINTER_IN_FRAME, /* at `pointer_offset` from the frame's address */
    POINTER_CHAINED,  /* where the frame pointer points */
};

struct frame_rule {
    int32_t offset, return_offset, pointer_offset;
    uint8_t base, pointer;
};

/* `index` is the module's .eh_frame_hdr, or NULL. Code that it does not cover is taken to keep a
 * frame pointer. */
struct frame_rule frame_rule_at(const uint8_t *index, uintptr_t address);
