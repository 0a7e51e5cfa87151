/* One worker's state while it builds a graph. An offset counts through the function's parts,
 * the cold part last. */
#pragma once
#include "dwarf/exceptions.h"
#include "dwarf/unwind.h"
#include "rewrite/cfg/cfgs.h"

/* The low byte of a mark holds block traits. */
enum place_mark {
    MARK_SWEPT = 1 << 8, /* an instruction starts here if the fragment is all code */
    MARK_REACHED = 1 << 9,
    MARK_LEADER = 1 << 10,
    MARK_STAYS = 1 << 11,         /* this instruction has to run in the original */
    MARK_ADDRESS_TAKEN = 1 << 12, /* the program can hold its address */
    MARK_IN_TABLE = 1 << 13,      /* an entry of a table leads here */
};

struct place {
    uint32_t insn_plus_one;
    uint32_t block;
    uint16_t marks;
};

/* Data that looks like a jump table of this function. */
struct candidate {
    uint64_t address;
    uint64_t label;
    struct table_format format;
    uint32_t count;
    bool is_unresolved; /* a jump that hone cannot follow may use it */
};

struct builder {
    const struct cfgs *cfgs;
    const struct binary *binary;
    const struct function *function;
    const struct decoded_references *references; /* where it adds what it finds */
    struct cfg cfg;                              /* points into the vectors below */
    struct arena *arena;
    struct code parts[2];

    VECTOR(struct place) places;
    VECTOR(struct insn) insns;
    u32_vector work;
    u64_vector addresses_taken;
    bool has_indirect_jump; /* anywhere in the sweep */
    bool is_clean;          /* nothing in the sweep suggests data */
    bool is_unproven;       /* the whole function might be data */

    VECTOR(struct candidate) candidates;
    u64_vector late_targets;  /* entries of tables that were found only once there were blocks */
    u64_vector refused_loads; /* of tables whose guard would destroy live flags */

    VECTOR(struct block) blocks;
    u32_vector fixups;
    VECTOR(struct jump_table) tables;
    VECTOR(struct table_site) table_sites;
    bool has_unresolved_jump;

    struct unwind_table unwind;
    struct exception_table exceptions;
};

/* NO_INDEX outside the function. */
static inline uint32_t offset_of(const struct builder *b, uint64_t address)
{
    if (address - b->parts[0].address < b->parts[0].size)
        return (uint32_t)(address - b->parts[0].address);
    if (address - b->parts[1].address < b->parts[1].size)
        return (uint32_t)(b->parts[0].size + address - b->parts[1].address);
    return NO_INDEX;
}

/* To the end of its fragment. */
static inline struct code code_at_offset(const struct builder *b, uint32_t offset)
{
    return offset < b->parts[0].size ? code_from(b->parts[0], offset)
                                     : code_from(b->parts[1], offset - b->parts[0].size);
}

static inline uint16_t marks_at(const struct builder *b, uint64_t address)
{
    uint32_t offset = offset_of(b, address);
    return offset == NO_INDEX ? 0 : b->places.items[offset].marks;
}

static inline uint32_t built_block_at(const struct builder *b, uint64_t address)
{
    return marks_at(b, address) & MARK_LEADER ? b->places.items[offset_of(b, address)].block
                                              : NO_BLOCK;
}

/* blocks.c */
void sweep(struct builder *b);
/* Marks `address` and all that follows from it as reachable, if it is inside the function. */
void reach(struct builder *b, uint64_t address, uint16_t marks);
void form_blocks(struct builder *b);
bool has_unreached_code(const struct builder *b);
void publish_references(const struct builder *b);

/* candidate_tables.c */
bool read_table_entry(const struct binary *binary, uint64_t table, uint64_t label,
                      struct table_format format, uint32_t index, uint64_t *target);
/* Estimates the length of a table that a jump is seen to use. */
uint32_t measure_table(const struct builder *b, const struct jump_table *table);
const struct candidate *candidate_at(const struct builder *b, uint64_t address);
void reach_indirect_targets(struct builder *b);
void mark_address_taken_blocks(struct builder *b);
bool is_opaque(const struct builder *b);

/* jump_tables.c: turns the jumps that it can follow into EXIT_TABLE. */
void resolve_jump_tables(struct builder *b);

/* inner_addresses.c: whether the program could compare an address in it with a program counter. */
bool has_observable_address(const struct builder *b);

/* flag_liveness.c: sets `flags_live`, first from one function alone, then across calls and jumps.
 */
void find_live_flags(const struct cfgs *cfgs, struct cfg *cfg);
void share_live_flags(struct cfgs *cfgs);

/* target_escape.c */
void find_target_escapes(struct builder *b, const struct cfg *cfg);
