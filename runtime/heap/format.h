/* A raw heap profile, as the runtime and hone's reader share it. Everything is little-endian.
 *
 * After the header come extents, which any number of processes append. Each process has one extent
 * that describes it, and tables that grow by extents. Zeros between extents are passed over.
 *
 *     modules <- frames <- nodes <- contexts <- blocks
 *
 * A node is a frame and the node of its caller, so stacks share their outer ends. A context has the
 * figures of the blocks that were freed. Live blocks, and their access counters, are in the file
 * too: a reader ends their lives itself, so nothing needs writing when the process ends. */
#pragma once
#include "store/layout.h"

#include <stddef.h>

#define RAW_HEAP_MAGIC UINT64_C(0x70616568656e6f68) /* "honeheap" */
#define EXTENT_MAGIC UINT64_C(0x746e6574786505ff)

enum {
    RAW_HEAP_VERSION = 1,
    RAW_HEAP_DEPTH_LIMIT = 1024,
    ACCESS_GRANULE = 64, /* bytes that share a counter; 8 bytes of counters stand for them */
    COUNTED_RANGE = 2 * 1048576, /* the addresses that one extent of counters stands for */
};

struct raw_heap_header {
    uint64_t magic;
    uint32_t version, unused;
    uint64_t claimed;  /* the end of the last extent that a process has asked for */
    uint64_t reserved; /* the file is at least this long, unless it has been cut */
};

enum extent_kind {
    EXTENT_MODULES,
    EXTENT_FRAMES,
    EXTENT_NODES,
    EXTENT_CONTEXTS,
    EXTENT_BLOCKS,
    TABLE_COUNT,
    EXTENT_COUNTERS = TABLE_COUNT,
    EXTENT_PROCESS,
};

struct extent {
    uint64_t magic;
    uint32_t kind;
    uint32_t data_offset; /* from the extent's start, as `size` is; both are multiples of 8 */
    uint64_t size, data_size;
    uint64_t process; /* the file offset of its process's extent */
    uint64_t first;   /* the index of its first item, or the first address that it counts for */
};

enum process_flag {
    PROCESS_COUNTS_ACCESSES = 1,
    PROCESS_BYTE_COUNTERS = 2, /* -memprof-histogram: a byte for every 8 bytes */
    PROCESS_INCOMPLETE = 4,    /* the file could not grow */
};

/* Times are milliseconds since the process's first allocation. */
struct recorded_process {
    struct pool_slot life;
    uint32_t id, flags;
    uint32_t counts[TABLE_COUNT]; /* items that are whole */
    uint32_t latest_time;
    uint64_t live_size, peak_size;
};

struct recorded_module {
    uint8_t build_id[32];
    uint8_t build_id_size, is_program;
    char path[990]; /* ends with a zero */
};

#define RECORDED_NO_MODULE UINT32_MAX

/* Item 0 of each table below stands for "unknown" or "none". */
struct recorded_frame {
    uint64_t address; /* the return address less 1, without the module's load bias */
    uint32_t module, unused;
};

struct recorded_node {
    uint32_t caller; /* a lower index */
    uint32_t frame;
};

struct aggregate {
    uint64_t total, least, most;
};

struct recorded_context {
    uint32_t node, born, died, overlaps; /* the times are of the block that ended last */
    uint64_t count, short_lived;
    uint64_t live_count, live_size, peak_size;
    uint64_t ended_count,
        counted_count; /* the blocks in `lifetime`, and in the aggregates after it */
    struct aggregate size, lifetime, accesses, density, lifetime_density;
};

struct recorded_block {
    uint64_t address; /* 0 if the item is free */
    uint64_t size;
    uint32_t context, born;
    uint32_t counted;   /* whether its accesses are */
    uint32_t next_free; /* the runtime's own */
};

_Static_assert(sizeof(struct extent) == 48 && sizeof(struct recorded_process) == 112 &&
                   sizeof(struct recorded_module) == 1024 &&
                   sizeof(struct recorded_context) == 192 && sizeof(struct recorded_block) == 32,
               "file layout");

static inline size_t recorded_item_size(enum extent_kind table)
{
    static const uint16_t sizes[TABLE_COUNT] = {
        sizeof(struct recorded_module), sizeof(struct recorded_frame), sizeof(struct recorded_node),
        sizeof(struct recorded_context), sizeof(struct recorded_block)};
    return sizes[table];
}

static inline void aggregate_add(struct aggregate *aggregate, uint64_t value, bool is_first)
{
    aggregate->total += value;
    aggregate->least = is_first || value < aggregate->least ? value : aggregate->least;
    aggregate->most = value > aggregate->most ? value : aggregate->most;
}

/* Adds a block whose life has ended. Densities are as MemProf defines them. */
static inline void context_end_block(struct recorded_context *context,
                                     const struct recorded_block *block, uint32_t now,
                                     uint64_t accesses)
{
    bool is_first = context->ended_count++ == 0;
    uint32_t lifetime = now - block->born;
    aggregate_add(&context->lifetime, lifetime, is_first);
    context->overlaps += !is_first && block->born < context->died;
    context->born = block->born;
    context->died = now;
    if (block->counted) {
        is_first = context->counted_count++ == 0;
        uint64_t density = accesses * 100 / (block->size ? block->size : 1);
        aggregate_add(&context->accesses, accesses, is_first);
        aggregate_add(&context->density, density, is_first);
        aggregate_add(&context->lifetime_density, density * 1000 / (lifetime ? lifetime : 1),
                      is_first);
    }
}

/* `size` is that of the counters, a multiple of 8. */
static inline uint64_t sum_counters(const uint8_t *counters, size_t size, bool are_bytes)
{
    uint64_t sum = 0;
    for (size_t at = 0; are_bytes && at < size; at++)
        sum += counters[at];
    for (size_t at = 0; !are_bytes && at < size; at += 8)
        sum += *(const uint64_t *)(counters + at);
    return sum;
}
