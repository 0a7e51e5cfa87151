/* The process's tables in the file. All but table_item need the process's lock. */
#pragma once
#include "process.h"

/* Adds the process's record and the first segment of each table. */
bool tables_start(void);

/* Maps a new extent's data, at `address` unless that is NULL. NULL if the file cannot grow. */
uint8_t *tables_add_extent(enum extent_kind kind, uint64_t first, uint64_t data_size,
                           uint8_t *address);

/* Room for the table's next item, or NULL. table_add_item makes it count, and returns its index. */
void *table_next_item(enum extent_kind table);
uint32_t table_add_item(enum extent_kind table);

/* An entry of a hash table that leads to items. */
struct known_index {
    uint64_t key;
    uint32_t index;
};

/* The index of the item that `key` stands for in `known`. A new item starts with the given words.
 * 0 if there is no room. */
uint32_t table_intern_item(struct hash_table **known, uint64_t key, enum extent_kind table,
                           const uint64_t *words, size_t word_count);

/* Empties the table of blocks and unmaps it. The process must have one thread. */
void tables_release_blocks(void);

static inline unsigned first_segment_bits(enum extent_kind table)
{
    return table == EXTENT_MODULES || table == EXTENT_THREADS     ? 3
           : table == EXTENT_CONTEXTS || table == EXTENT_ACCESSES ? 6
                                                                  : 9;
}

static inline void *table_item(enum extent_kind table, uint32_t index)
{
    unsigned bits = first_segment_bits(table);
    uint64_t position = index + (UINT64_C(1) << bits);
    unsigned top = 63 - (unsigned)__builtin_clzll(position);
    return process->tables[table].starts[top - bits] +
           (position - (UINT64_C(1) << top)) * recorded_item_size(table);
}

static inline struct recorded_context *context_at(uint32_t index)
{
    return table_item(EXTENT_CONTEXTS, index);
}

static inline struct stripe *stripe_of(const struct recorded_context *context)
{
    /* With one thread no lock is taken, and one supply keeps recent block items close together. */
    return &process->stripes[__libc_single_threaded ? 0 : context->node % STRIPE_COUNT];
}
