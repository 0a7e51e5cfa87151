/* The state of one process. A fork wipes it, so the child starts a record of its own at its first
 * allocation, with every lock free. */
#pragma once
#include "format.h"
#include "hash_table.h"
#include "modules/attributes.h"
#include "spin.h"

enum { SEGMENT_LIMIT = 28, STRIPE_COUNT = 64, LOADED_LIMIT = 4096 };

/* The first threads have a stack cache each. Later ones share the others, under their locks. */
enum { OWN_STACK_CACHES = 32, SHARED_STACK_CACHES = 64 };

/* Segment k is one extent, and holds twice as many items as the one before. Items never move. */
struct segments {
    uint8_t *starts[SEGMENT_LIMIT];
};

/* The contexts of one stack have the same stripe. It has their lock, which is taken before the
 * process's, and a supply of free block items. */
struct stripe {
    _Alignas(64) struct spin lock;
    uint32_t free_block, free_count, spare_batch;
};

/* A module as it is loaded now. */
struct loaded {
    const struct link_map *map;
    uint32_t module;
};

enum process_state {
    PROCESS_NEW,
    PROCESS_RECORDING,
    PROCESS_UNRECORDED, /* it has no tables, and only adds to the totals in the file's header */
};

struct process {
    enum process_state state;
    struct recorded_process *record;
    uint64_t start_time; /* by the monotonic clock */
    /* Copies from `record`, whose cache lines every thread writes to. */
    uint32_t time, block_count, access_count;
    uint32_t unload_count;
    struct hash_table *rules, *contexts; /* read without a lock */
    uint8_t **counted_ranges; /* a byte for each COUNTED_RANGE whose counters are mapped */
    struct segments tables[EXTENT_KINDS];

    _Alignas(64) struct spin lock; /* for all below, and for adding to all above */
    uint64_t record_offset;
    struct hash_table *frames, *nodes;
    uint32_t free_batch;              /* of block items, which stripes take and return */
    uint32_t span_shift, span_cursor; /* see timeline.c */
    uint32_t thread_count;
    struct stack_cache *stack_caches[OWN_STACK_CACHES + SHARED_STACK_CACHES];
    uint32_t last_depth, last_frames[RAW_HEAP_DEPTH_LIMIT], last_nodes[RAW_HEAP_DEPTH_LIMIT];
    uint32_t loaded_count;
    struct loaded loaded[LOADED_LIMIT];

    struct stripe stripes[STRIPE_COUNT];
};

/* NULL until the first call of process_start, or if memory has run out. */
extern struct process *process;

/* Frames of a stack that are kept, from the innermost. */
extern unsigned depth_limit;

static inline bool process_is_recording(void)
{
    return process && __atomic_load_n(&process->state, __ATOMIC_ACQUIRE) == PROCESS_RECORDING;
}

/* Whether process_start has nothing more to do. */
bool process_has_started(void);

/* Adds the process to the file. It takes the process's lock. */
void process_start(void);
void process_finish(void);

/* Adds heap_loss bits to the process's record, if it has one. Safe in signal handlers. */
void process_note_loss(uint32_t losses);

/* The same for a loss that forked children inherit. */
void process_note_lasting_loss(uint32_t losses);

uint32_t process_time(void); /* may lag by some microseconds */
