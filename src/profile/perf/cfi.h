/* One step of stack unwinding by call frame information (DWARF 5, section 6.4). libdw finds the
 * rules for an address; this file applies them to a sample's registers and copied stack. */
#pragma once
#include "base/cursor.h"
#include "dwarf/debug_file.h"

/* DWARF's numbers for the general registers of x86-64 and AArch64 are below this. */
enum { CFI_REGISTER_COUNT = 32 };

struct frame_registers {
    uint64_t values[CFI_REGISTER_COUNT];
    uint32_t known; /* a bit for each register */
    uint64_t pc;
};

/* The only memory that unwinding can read. */
struct stack_copy {
    uint64_t address;
    struct cursor bytes;
};

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *value);

struct cfi_expression {
    const Dwarf_Op *operations;
    size_t count;
    uint32_t column; /* the register that it restores */
};

/* How to get from a frame to its caller's. A register without a rule keeps its value. */
struct cfi_rules {
    struct cfi_expression cfa;
    const struct cfi_expression *registers;
    uint32_t register_count;
    uint32_t return_column;
    bool is_outermost;    /* the return address is undefined, as in _start */
    bool is_signal_frame; /* the caller was interrupted, and made no call */
};

/* NULL if `cfi` is NULL or has no rules for the address. */
const struct cfi_rules *cfi_find_rules(Dwarf_CFI *cfi, uint64_t address, struct arena *arena);

/* An .eh_frame that is in no ELF file, as a JIT's is not. */
struct loose_eh_frame {
    struct cursor bytes;
    uint64_t address;
    uint16_t machine;
};

const struct cfi_rules *cfi_find_loose_rules(const struct loose_eh_frame *eh_frame,
                                             uint64_t address, struct arena *arena);

enum cfi_result {
    CFI_STEPPED,
    CFI_OUTSIDE_COPY, /* the return address lies beyond the copied part of the stack */
    CFI_FAILED,
};

/* Replaces `registers` with the caller's. */
enum cfi_result cfi_step(const struct cfi_rules *rules, const struct stack_copy *stack,
                         uint32_t stack_pointer_column, struct frame_registers *registers);
