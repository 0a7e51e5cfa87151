/* The instruction sequences that new code may hold besides copied instructions. Each architecture
 * reads them from bytes, and shares no code with its encoder. */
#pragma once
#include "arch/arch.h"

/* From `address` on, the stack pointer is `depth` bytes below where the original has it. */
struct stack_change {
    uint64_t address;
    uint32_t depth;
};

/* The changes within one sequence. The depth is 0 again after it. */
struct stack_use {
    struct stack_change changes[3];
    unsigned count;
};

static inline void note_depth(struct stack_use *stack, struct code rest, uint32_t depth)
{
    stack->changes[stack->count++] = (struct stack_change){rest.address, depth};
}

enum instrumentation_kind {
    COUNTER_UPDATE,
    TARGET_PROFILING,
    PRESERVING_CALL,       /* of a routine that takes nothing and preserves everything */
    FORK_CHECK_AFTER_CALL, /* uses what a call destroys */
};

struct instrumentation {
    enum instrumentation_kind kind;
    uint64_t target; /* the counter, or the routine that is called */
    uint64_t site;   /* of TARGET_PROFILING: the distance from the runtime to the site's entry */
    uint8_t destroyed_flags;
    struct stack_use stack;
};

/* The comparison of indirect-call promotion. */
struct promotion_guard {
    uint64_t expected;
    uint64_t if_equal, if_unequal; /* where control goes */
    bool is_absolute;              /* `expected` does not move with the load address */
    uint8_t destroyed_flags;
};

/* A load from a copied jump table, beside the original's load. */
struct table_access {
    /* The original table is at `old_offset` plus the value of `base`, unless that is NO_REGISTER.
     * The copy is at `new_offset`, plus that value if `adds_base`. */
    uint64_t old_offset, new_offset;
    uint64_t label; /* for ANCHOR_LABEL */
    struct table_format old_format, new_format;
    uint8_t base;
    bool adds_base;
    bool has_bounds_check;
    uint64_t limit, beyond_limit; /* an index of `limit` or more goes to `beyond_limit` */
    struct stack_use stack;
};

/* The comparison of case promotion. It destroys the flags. */
struct case_guard {
    struct table_access table; /* only what describes the original */
    uint64_t value;            /* the index, or the entry if `is_by_entry` */
    uint64_t if_equal, if_unequal;
    bool is_by_entry;
};

struct veneer {
    uint64_t target; /* with `is_plt_entry`, the GOT entry that it jumps through */
    bool is_plt_entry;
    uint8_t scratch;    /* the register that it destroys, or NO_REGISTER */
    bool needs_landing; /* branch protection applies to its jump */
};

/* An instruction that sets a register to `addend`, plus the value of `source` unless that is
 * NO_REGISTER. */
struct definition {
    uint64_t addend;
    uint8_t source;
};

/* Whether a copy of the instruction only has to be the same bytes. */
static inline bool is_plain(const struct insn *insn)
{
    return insn->kind < INSN_JUMP && insn->reference < REFERENCE_ADDRESS;
}

/* A reader that takes a pointer to code moves it past what it has read. */
struct patterns {
    uint8_t call_size;      /* of a direct call */
    uint32_t widest_marker; /* the landing pad that admits any indirect jump or call */

    /* The size of the instructions at the start of `code` that end before `limit`, transfer no
     * control and do not depend on their address; with `stops_at_flags`, that also leave the flags
     * alone. It may stop early. */
    size_t (*skip_plain)(struct code code, size_t limit, bool stops_at_flags);
    /* Whether an indirect jump or call may land on this word under branch protection. */
    bool (*is_marker)(uint32_t word);
    /* Whether `copy` does what the PC-relative `original` does. Each is exactly that long. */
    bool (*is_relocated)(struct code original, const struct insn *insn, struct code copy,
                         struct stack_use *stack);
    /* Of two branches that test the same condition or its opposite. */
    bool (*is_same_branch_form)(struct code original, struct code copy);
    /* Whether an instruction could tell that its function's return address has not been stored. */
    bool (*observes_call)(struct code code);
    bool (*is_plain_return)(struct code code);
    /* The GOT entry that the code does nothing but jump through, or 0. */
    uint64_t (*plt_got_entry)(struct code code);

    /* `original` starts with the instruction that the code is inserted before. */
    bool (*read_instrumentation)(struct code *code, struct code original,
                                 struct instrumentation *found);
    bool (*read_guard)(struct code transfer, struct code copy, struct promotion_guard *guard);
    /* The first `load_size` bytes of `original` are the load. All the rest must serve the jump. */
    bool (*read_case_guard)(struct code original, uint32_t load_size, struct code copy,
                            struct case_guard *guard);
    /* The first `load_size` bytes of `original` are the load. The rest must use the entry only to
     * jump. */
    bool (*read_table_access)(struct code original, uint32_t load_size, struct code copy,
                              struct table_access *access);
    uint32_t (*registers_written)(struct code code);
    bool (*read_definition)(struct code code, struct definition *definition);

    /* The rest are NULL where a direct jump reaches any address. */

    bool (*read_veneer)(struct code *code, struct veneer *veneer);
    /* A patch that saves a register and jumps through it, and the code that restores it. */
    bool (*read_distant_patch)(struct code *code, uint64_t *target);
    bool (*read_distant_landing)(struct code *code);
    /* Whether the straight-line code at the veneer's target can be entered by it. */
    bool (*admits_veneer)(const struct image *image, struct code target,
                          const struct veneer *veneer);
};

extern const struct patterns patterns_x86_64, patterns_aarch64;
