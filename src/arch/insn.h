/* An instruction, as far as moving it is concerned. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes of code, and where they are in memory. */
struct code {
    const uint8_t *bytes;
    uint64_t address;
    size_t size;
};

static inline struct code code_from(struct code code, size_t offset)
{
    return (struct code){code.bytes + offset, code.address + offset, code.size - offset};
}

static inline struct code code_before(struct code code, size_t offset)
{
    return (struct code){code.bytes, code.address, offset};
}

enum insn_kind {
    INSN_PLAIN,
    INSN_NOP,
    INSN_MARKER, /* where an indirect branch may land: endbr64, bti */
    INSN_SIGN,   /* signs the return address; a marker too, but it must run exactly once */
    /* Each of the rest ends a block. */
    INSN_JUMP,
    INSN_BRANCH,
    INSN_CALL,
    INSN_INDIRECT_JUMP,
    INSN_INDIRECT_CALL,
    INSN_RETURN,
    INSN_SYSTEM_CALL,
    INSN_TRAP,
    INSN_UNMOVABLE, /* valid, but it has to run where it is */
    INSN_INVALID,
};

/* What `target` is, in an instruction that is no direct jump, branch or call. */
enum reference {
    REFERENCE_NONE,
    REFERENCE_ABSOLUTE, /* a displacement that may be an address */
    /* The rest are relative to the program counter. */
    REFERENCE_ADDRESS,
    REFERENCE_ACCESS,
};

/* An exclusive load writes FLAG_EXCLUSIVE and its store reads it, so it is live between the two.
 * Unlike the real flags, it is not assumed to be live in code that is out of sight. */
enum { ALL_FLAGS = 0x3f, FLAG_EXCLUSIVE = 0x40 };

enum { NO_REGISTER = 0xff, REGISTER_LIMIT = 32 };

struct insn {
    uint64_t target;
    uint64_t constant;  /* an immediate that may be an address, or 0 */
    uint16_t condition; /* of a branch; its opposite differs in the lowest bit */
    uint8_t size;
    uint8_t kind;      /* enum insn_kind */
    uint8_t reference; /* enum reference */
    uint8_t flags_read;
    uint8_t flags_written; /* whatever its operands hold */
    bool is_suspect;       /* no compiler emits it, so the bytes may be data */
};

static inline bool insn_is_direct(const struct insn *insn)
{
    return insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH || insn->kind == INSN_CALL;
}

static inline bool insn_is_padding(const struct insn *insn)
{
    return insn->kind == INSN_NOP || (insn->kind == INSN_TRAP && insn->size == 1);
}

/* What straight-line code leaves in the registers. */
struct register_values {
    uint32_t written; /* a bit for each register */
    uint32_t known;   /* those of them that hold a constant address */
    uint64_t values[REGISTER_LIMIT];
};

enum memory_use { MEMORY_LOADS = 1, MEMORY_STORES = 2 };

enum register_use { USE_NONE, USE_READ, USE_OVERWRITTEN };

/* Of one instruction: the registers that it may read, certainly overwrites, and may change. */
struct register_access {
    uint32_t read, overwritten, changed;
};

/* The registers whose values no longer matter at some place. */
struct free_registers {
    uint32_t proven;        /* every path overwrites them first */
    uint32_t by_convention; /* the ABI says so, and no code in sight disagrees */
};

/* An entry of a jump table stands for the address anchor + (entry << shift). */
struct table_format {
    uint8_t entry_size, shift;
    bool is_signed;
    /* ANCHOR_TABLE is the original table, for its copy too. */
    enum { ANCHOR_NONE, ANCHOR_TABLE, ANCHOR_LABEL, ANCHOR_COPY } anchor;
};

/* An indirect jump through a table. A copy differs from it only in the instructions that load the
 * entry. */
struct table_jump {
    uint64_t load_address;
    uint64_t table; /* plus the value of `base`, unless that is NO_REGISTER */
    uint64_t label; /* for ANCHOR_LABEL */
    struct table_format format, new_format;
    uint32_t changed_registers; /* hold another value after the copy's jump */
    uint8_t load_size;
    uint8_t base, index;
    bool is_contiguous; /* from the load on, every instruction serves the jump */
    bool sets_flags;    /* the flags are dead from the load on, whatever the targets do */
};
