/* One step of new code. Shared code decides the steps, and an architecture encodes them. */
#pragma once
#include "arch/insn.h"

enum op_kind {
    OP_COPY,        /* original instructions, as they are */
    OP_RELOCATE,    /* an original instruction that refers to `target` */
    OP_BRANCH,      /* the original conditional branch, to `target` */
    OP_CALL,        /* to `target` */
    OP_CALL_GOT,    /* to the address that the GOT entry at `target` holds */
    OP_JUMP_GOT,    /* likewise */
    OP_TABLE_GUARD, /* goes to `target` if the index of `jump` is `value` or more */
    OP_TABLE_LOAD,  /* the load of `jump`, from the table at `target` */
    OP_JUMP,        /* to `target` */
    /* Guards go to `target` if they match, and may destroy the flags. */
    OP_CASE_GUARD,      /* matches if the index of `jump` is `value` */
    OP_PROMOTION_GUARD, /* matches if the original indirect jump or call would go to `expected`. For
                         * a call to a PLT entry, `value` is the distance from `origin` to its GOT
                         * entry. */
    /* The rest do nothing that the program can see. */
    OP_MARKER,
    OP_NOP,
    OP_ALIGN,          /* to a multiple of `value`, if that takes at most `size` bytes */
    OP_COUNT,          /* adds one to the word at `target` */
    OP_PROFILE_TARGET, /* passes site number `value`, and where the original indirect jump or call
                        * is about to go, to the routine at `target` */
    OP_CHECK_FORK,     /* calls the routine at `target` */
};

enum op_option {
    OPTION_INVERTED = 1,   /* OP_BRANCH, and guards */
    OPTION_KEEP_FLAGS = 2, /* OP_COUNT */
    OPTION_ATOMIC = 4,     /* OP_COUNT */
    OPTION_AFTER_CALL = 8, /* OP_CHECK_FORK: what a call destroys is free */
    OPTION_INSERTED = 16,  /* it stands for no instruction of the original */
    OPTION_BY_ENTRY = 32,  /* OP_CASE_GUARD: `value` is the original table's entry, not its index */
    OPTION_RELATIVE = 64,  /* OP_PROMOTION_GUARD: `expected` cannot be an immediate */
    OPTION_FOR_BRANCH =
        128, /* OP_ALIGN: only if the `size` ops behind it would reach that multiple */
};

struct op {
    uint64_t origin; /* the original address whose machine state holds before this step */
    uint64_t target;
    const uint8_t *code; /* the original instructions, `size` bytes */
    union {
        const struct table_jump *jump;
        uint64_t expected;
        uint64_t branch; /* in an edge block: the original branch that leads there, or 0 */
    };
    uint64_t return_to; /* in an inlined callee: the return address that is not stored yet */
    uint32_t size;
    uint32_t value;
    uint32_t label;  /* for shared code: what `target` is, within the output fragment */
    uint32_t offset; /* in the output fragment */
    uint8_t options; /* enum op_option */
    uint8_t kind;    /* enum op_kind */
    uint8_t form;    /* 0 is the shortest encoding; higher ones reach further */
};

static inline bool op_is_guard(const struct op *op)
{
    return op->kind == OP_CASE_GUARD || op->kind == OP_PROMOTION_GUARD;
}

/* From `offset` within an op on, the stack pointer is `depth` bytes below its original place. */
struct stack_step {
    uint32_t offset, depth;
};
enum { STACK_STEP_LIMIT = 6 };
