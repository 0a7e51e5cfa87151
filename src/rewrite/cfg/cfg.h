/* A function's control-flow graph. It holds only the code that control is known to reach. Any edge
 * may leave it for an address in the original code. */
#pragma once
#include "rewrite/load/binary.h"

#define NO_BLOCK NO_INDEX

enum block_exit {
    EXIT_FALL,
    EXIT_JUMP,
    EXIT_BRANCH,
    EXIT_CALL,
    EXIT_INDIRECT_CALL,
    EXIT_SYSTEM_CALL,
    EXIT_TRAP,  /* a signal handler may resume behind it */
    EXIT_TABLE, /* through a jump table that hone can copy */
    EXIT_INDIRECT_JUMP,
    EXIT_RETURN,
};

enum block_trait {
    BLOCK_ENTRY = 1,  /* may be called */
    BLOCK_JOINED = 2, /* another function jumps here */
    BLOCK_LANDING_PAD = 4,
    BLOCK_ADDRESS_TAKEN = 8, /* an indirect jump may go to its original address */
    BLOCK_UNCERTAIN = 16,    /* might be data, unless it ran */
    BLOCK_HAS_MARKER = 32,   /* starts with an INSN_MARKER */
    BLOCK_IN_COLD_PART = 64,
    BLOCK_SIGNS = 128, /* starts with an INSN_SIGN */
    BLOCK_ROOTS = BLOCK_ENTRY | BLOCK_JOINED | BLOCK_LANDING_PAD | BLOCK_ADDRESS_TAKEN,
};

struct block {
    uint64_t address;
    uint32_t size;
    uint32_t next;            /* the block at its end, if control can get there; else NO_BLOCK */
    uint32_t taken;           /* the target's block, or NO_BLOCK; for EXIT_TABLE, its table site */
    int32_t target_distance;  /* from its end */
    uint32_t target_fragment; /* where a call or a jump to another function goes, or NO_INDEX */
    uint32_t first_fixup;
    uint16_t insn_count; /* without the padding that a copy drops */
    uint8_t last_size;
    uint8_t exit;   /* enum block_exit */
    uint8_t traits; /* enum block_trait */
    uint8_t flags_read, flags_written, flags_live;
};

struct jump_table_entry {
    uint64_t address;
    uint32_t successor; /* in the table's `blocks`, or NO_INDEX */
};

struct jump_table {
    uint64_t address;
    uint64_t label;
    struct table_format format, new_format;
    uint32_t changed_registers;
    uint32_t count;
    struct jump_table_entry *entries;
    uint32_t *blocks; /* each once */
    bool *escapes_at; /* for each: the code there may read the address that it was jumped to */
    uint32_t block_count;
    bool has_escape;
};

/* An indirect jump through a table. */
struct table_site {
    struct table_jump jump; /* with the table's own address */
    uint32_t block, table;
    bool needs_guard; /* nothing proves that the index stays below the table's count */
};

struct cfg {
    const struct function *function;
    const struct fragment *parts[2];
    struct block *blocks; /* by part and address; a sentinel with only `first_fixup` follows */
    uint32_t *fixups;     /* offsets of the instructions that are not copied as they are */
    struct jump_table *tables;
    struct table_site *table_sites;
    uint32_t block_count, first_cold_block, table_count, table_site_count;
    /* An indirect jump may land on any instruction, so no patch may cover two. */
    bool is_opaque;
    /* A caller reads the flags after this function returns, which the ABI does not allow. */
    atomic_bool returns_flags;
};

/* The block that holds `address`, or NO_BLOCK. */
uint32_t block_holding(const struct cfg *cfg, uint64_t address);

static inline uint32_t block_at(const struct cfg *cfg, uint64_t address)
{
    uint32_t index = cfg->blocks[0].address == address ? 0 : block_holding(cfg, address);
    return index != NO_BLOCK && cfg->blocks[index].address == address ? index : NO_BLOCK;
}

static inline uint64_t block_end(const struct block *block)
{
    return block->address + block->size;
}

static inline uint64_t block_last(const struct block *block)
{
    return block_end(block) - block->last_size;
}

static inline uint64_t block_target(const struct block *block)
{
    return block_end(block) + (uint64_t)block->target_distance;
}

static inline bool block_jumps(const struct block *block)
{
    return block->exit == EXIT_JUMP || block->exit == EXIT_BRANCH;
}

static inline bool block_calls(const struct block *block)
{
    return block->exit == EXIT_CALL || block->exit == EXIT_INDIRECT_CALL ||
           block->exit == EXIT_SYSTEM_CALL;
}

static inline bool block_falls(const struct block *block)
{
    return block->exit != EXIT_JUMP && block->exit < EXIT_TABLE;
}

static inline unsigned block_part(const struct block *block)
{
    return (block->traits & BLOCK_IN_COLD_PART) != 0;
}

static inline struct code block_code(const struct cfg *cfg, const struct block *block)
{
    const struct fragment *fragment = cfg->parts[block_part(block)];
    return (struct code){fragment->bytes + (block->address - fragment->address), block->address,
                         block->size};
}

/* The instruction that ends the block. */
static inline struct code block_terminator(const struct cfg *cfg, const struct block *block)
{
    return code_from(block_code(cfg, block), block->size - block->last_size);
}

static inline const struct jump_table *block_table(const struct cfg *cfg, const struct block *block)
{
    return &cfg->tables[cfg->table_sites[block->taken].table];
}

/* Whether instrumentation records this block's indirect target at run time. A table with an
 * escaping target is not copied when instrumenting, because its edges would have no place for a
 * counter. */
static inline bool block_profiles_target(const struct cfg *cfg, const struct block *block)
{
    return block->exit == EXIT_INDIRECT_CALL || block->exit == EXIT_INDIRECT_JUMP ||
           (block->exit == EXIT_TABLE && block_table(cfg, block)->has_escape);
}

/* The successors within the function, apart from address-taken blocks. `pair` is scratch memory. */
static inline uint32_t block_successors(const struct cfg *cfg, const struct block *block,
                                        uint32_t pair[2], const uint32_t **successors)
{
    if (block->exit == EXIT_TABLE) {
        *successors = block_table(cfg, block)->blocks;
        return block_table(cfg, block)->block_count;
    }
    uint32_t count = 0;
    if (block->next != NO_BLOCK)
        pair[count++] = block->next;
    if (block->taken != NO_BLOCK)
        pair[count++] = block->taken;
    *successors = pair;
    return count;
}
