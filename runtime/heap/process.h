/* All that belongs to one process. The memory is wiped in a forked child, which so starts its own
 * part of the raw heap profile at its first allocation, with every lock free. */
#pragma once
#include "format.h"
#include "spin.h"
#include "stack_cache.h"

enum { SEGMENT_LIMIT = 26, STRIPE_COUNT = 64, LOADED_LIMIT = 4096 };

/* Segment k is one extent, and holds twice as many items as the one before. Items never move. */
struct segments {
    uint8_t *starts[SEGMENT_LIMIT];
};

/* An open-addressed hash table in private memory. Growing replaces it with another. */
struct hashed {
    size_t mask, count;
    _Alignas(64) uint8_t entries[];
};

/* Contexts whose numbers are alike share a lock, and a supply of free block items. */
struct stripe {
    _Alignas(64) struct spin lock;
    uint32_t free_block, free_count, spare_batch;
};

/* A module as it is loaded now. */
struct loaded {
    const struct link_map *map;
    uint32_t module;
};

enum process_state { PROCESS_NEW, PROCESS_RECORDING, PROCESS_OFF };

struct process {
    enum process_state state;
    struct recorded_process *record;
    struct segments tables[TABLE_COUNT];
    uint64_t start_time;
    /* Copies from `record`, whose cache line every thread writes to. */
    uint32_t time, block_count;
    uint32_t unload_count;
    struct hashed *rules, *contexts; /* read without a lock */
    uint8_t **counted_ranges;        /* a byte for each COUNTED_RANGE whose counters are mapped */

    _Alignas(64) struct spin lock; /* for all below, and for adding to all above */
    struct raw_heap_header *header;
    uint64_t file_inode, record_offset;
    struct hashed *frames, *nodes;
    uint32_t free_batch; /* of block items, which stripes take and return */
    uint32_t last_depth, last_frames[RAW_HEAP_DEPTH_LIMIT], last_nodes[RAW_HEAP_DEPTH_LIMIT];
    uint32_t loaded_count;
    struct loaded loaded[LOADED_LIMIT];

    struct stripe stripes[STRIPE_COUNT];
    struct stack_cache stack_caches[OWN_STACK_CACHES + SHARED_STACK_CACHES];
};

extern struct process *process;

/* Frames of a stack that are kept, from the innermost. */
extern unsigned depth_limit;

/* Whether allocations are to be recorded. The first call in a process opens the file. */
bool process_start(void);
static inline bool process_is_recording(void)
{
    return (process && __atomic_load_n(&process->state, __ATOMIC_ACQUIRE) == PROCESS_RECORDING) ||
           process_start();
}

void process_finish(void);
uint32_t process_time(void); /* may lag by some microseconds */
void process_warn(const char *problem, int error, const char *outcome);

/* The rest needs the process's lock. */

/* Maps a new extent's data, at `address` unless that is NULL. NULL if the file cannot grow. */
uint8_t *extent_add(enum extent_kind kind, uint64_t first, uint64_t data_size, void *address);

/* Room for the table's next item, or NULL. table_add_item makes it count, and returns its index. */
void *table_next_item(enum extent_kind table);
uint32_t table_add_item(enum extent_kind table);

static inline unsigned first_segment_bits(enum extent_kind table)
{
    return table == EXTENT_MODULES ? 3 : table == EXTENT_CONTEXTS ? 6 : 9;
}

/* Needs no lock. */
static inline void *table_item(enum extent_kind table, uint32_t index)
{
    unsigned bits = first_segment_bits(table);
    uint64_t position = index + (UINT64_C(1) << bits);
    unsigned top = 63 - (unsigned)__builtin_clzll(position);
    return process->tables[table].starts[top - bits] +
           (position - (UINT64_C(1) << top)) * recorded_item_size(table);
}

/* Entries start with a 64-bit key, which is 0 in a free one. */
static inline size_t hashed_position(const struct hashed *table, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & table->mask;
}

/* The entry with the key, or else the free one where it belongs. */
static inline void *hashed_find(struct hashed *table, size_t entry_size, uint64_t key, bool *found)
{
    for (size_t at = hashed_position(table, key), mask = table->mask;; at = (at + 1) & mask) {
        uint64_t *entry = (uint64_t *)(table->entries + at * entry_size);
        uint64_t held = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
        *found = held == key;
        if (*found || held == 0)
            return entry;
    }
}

/* Makes room for one more entry. A table that others may be reading is not unmapped. */
bool hashed_reserve(struct hashed **table, size_t entry_size, bool has_readers);
