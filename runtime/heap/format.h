/* A raw heap profile, as the runtime and hone's reader share it. Everything is little-endian.
 *
 * After the header come extents, which any number of processes append. Each process has one extent
 * that describes it, and tables that grow by extents. Readers skip zeros between extents.
 *
 *     modules <- frames <- nodes <- contexts <- blocks, spans, accesses
 *                        threads <-'
 *
 * A node is a frame and the node of its caller, so stacks share their outer ends. A context is one
 * stack in one thread. Live blocks and their access counters are in the file too. The reader ends
 * their lifetimes, so nothing needs writing when the process ends.
 *
 * A file of version 2 may also hold processes in the layout of version 1, which the size of their
 * record tells apart. src/profile/heap/raw_version_1.h describes that layout. */
#pragma once
#include "store/layout.h"

#include <stddef.h>

#define RAW_HEAP_MAGIC UINT64_C(0x70616568656e6f68) /* "honeheap" */
#define EXTENT_MAGIC UINT64_C(0x746e6574786505ff)

enum {
    RAW_HEAP_VERSION = 2,
    RAW_HEAP_DEPTH_LIMIT = 1024,
    ACCESS_GRANULE = 64, /* bytes that share a counter; 8 bytes of counters stand for them */
    COUNTED_RANGE = 2 * 1048576, /* the addresses that one extent of counters stands for */
    TIMELINE_BITS = 8,           /* a timeline has at most 2^8 intervals */
    THREAD_NAME_SIZE = 16,
};

/* What is known of the processes that have no tables in the file. */
struct unrecorded_totals {
    uint64_t count, size;
    uint32_t process_count;
    uint16_t error;            /* errno of the latest failure */
    uint16_t awaited_programs; /* that were started, and have not loaded the runtime */
};

struct raw_heap_header {
    uint64_t magic;
    uint32_t version;
    uint32_t
        has_unrecorded; /* 0 in a file begun as version 1, whose header ends before the field */
    uint64_t claimed;   /* the end of the last extent that a process has asked for */
    uint64_t reserved;  /* the file is at least this long, unless it has been truncated */
    struct unrecorded_totals unrecorded;
};

enum { SHORT_HEADER_SIZE = offsetof(struct raw_heap_header, unrecorded) };

enum extent_kind {
    EXTENT_MODULES,
    EXTENT_FRAMES,
    EXTENT_NODES,
    EXTENT_CONTEXTS,
    EXTENT_BLOCKS,
    EXTENT_COUNTERS, /* this and the next are not tables */
    EXTENT_PROCESS,
    EXTENT_THREADS,
    EXTENT_SPANS,
    EXTENT_ACCESSES,
    EXTENT_KINDS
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
    PROCESS_COUNTS_ACCESSES = 1 << 0,
    PROCESS_BYTE_COUNTERS = 1 << 1, /* -memprof-histogram: a byte for every 8 bytes */
    PROCESS_CLOSED = 1 << 2,        /* hone has rewritten it, and set PROCESS_REPLACED for good */
    PROCESS_REPLACED = 1 << 3,      /* by exec */
    PROCESS_UPGRADED =
        1 << 4, /* from version 1: it has no threads, timeline or sizes at the peak */
    PROCESS_CALLED_EXEC = 1 << 5,
};

/* What a profile lacks, and why. */
enum heap_loss {
    LOSS_FILE_GROWTH = 1 << 0,     /* the file could not grow */
    LOSS_UNRECORDED = 1 << 1,      /* see struct unrecorded_totals */
    LOSS_MEMORY = 1 << 2,          /* no memory to track some blocks */
    LOSS_TRACKING_ENDED = 1 << 3,  /* the program needed the memory of the block table */
    LOSS_MALLOC_FAILED = 1 << 4,   /* under a memory limit that the profiler shares */
    LOSS_SIGNAL_HANDLERS = 1 << 5, /* more deferred calls than the queue holds */
    LOSS_OWN_MALLOC = 1 << 6,      /* the executable defines malloc */
    LOSS_SANITIZER = 1 << 7,       /* the same, as part of a sanitizer */
    LOSS_NO_REBINDING = 1 << 8,    /* an allocator's symbols could not be redirected */
    LOSS_PROGRAMS = 1 << 9,        /* some were started without the runtime */
};

/* Replaced as a whole, so that all threads agree on which blocks were live at the peak. */
struct live_and_peak {
    _Alignas(16) uint64_t live;
    uint64_t peak;
};

/* Times are milliseconds since `start_time`, here and in the tables. */
struct recorded_process {
    struct pool_slot life;
    uint32_t id, flags;
    uint32_t counts[EXTENT_KINDS]; /* items that are complete */
    uint32_t losses, error;        /* `error` is the errno behind LOSS_FILE_GROWTH */
    uint64_t start_time;           /* in milliseconds since 1970 */
    struct live_and_peak size;
    uint32_t latest_time, peak_time;
    char name[THREAD_NAME_SIZE]; /* ends with a zero */
    uint64_t unused;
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

struct recorded_thread {
    uint32_t id; /* 0 for all threads of one name that came after the runtime's limit */
    uint32_t unused;
    char name[THREAD_NAME_SIZE]; /* ends with a zero */
};

struct aggregate {
    uint64_t total, least, most;
};

struct recorded_context {
    uint32_t node, thread;
    /* 0 until a second thread uses the stack. Then a context without allocations, whose live_size
     * and peak_size are those of the stack in all threads. */
    uint32_t all_threads;
    uint32_t changed; /* the time since which live_size has had its value */
    uint64_t count, live_count, live_size, peak_size;
    /* live_size when the process's peak became `seen_peak`. If the peak has risen since, it rose
     * after this context last changed, and live_size itself is the size at the peak. */
    uint64_t size_at_peak, seen_peak;

    struct aggregate size;
    uint64_t short_lived;
    /* The rest describes the blocks whose lifetimes have ended. */
    uint64_t total_lifetime;
    uint32_t inverted_least_lifetime, most_lifetime;
    uint32_t born, died; /* of the block that ended last */
    uint32_t overlaps;
    uint32_t latest_span; /* the runtime's own */
};

struct recorded_block {
    uint64_t address; /* 0 if the item is free */
    uint64_t size;
    uint32_t context, born;
    uint32_t counted;   /* whether its accesses are */
    uint32_t next_free; /* the runtime's own */
};

/* A context's live size at the multiples of the timeline's interval that are above `from` and at
 * most `to`. The context itself has the size after `changed`; at all other times the size is 0. */
struct recorded_span {
    uint64_t size;
    uint32_t context, from, to, unused;
};

/* Of the context with the same index. Densities are as MemProf defines them. */
struct recorded_accesses {
    uint64_t block_count;
    struct aggregate accesses, density, lifetime_density;
};

_Static_assert(sizeof(struct raw_heap_header) == 56 && sizeof(struct extent) == 48 &&
                   sizeof(struct recorded_process) == 176 &&
                   sizeof(struct recorded_module) == 1024 &&
                   sizeof(struct recorded_context) == 128 && sizeof(struct recorded_block) == 32,
               "file layout");

/* 0 for a kind that is not a table. */
static inline size_t recorded_item_size(enum extent_kind kind)
{
    static const uint16_t sizes[EXTENT_KINDS] = {
        [EXTENT_MODULES] = sizeof(struct recorded_module),
        [EXTENT_FRAMES] = sizeof(struct recorded_frame),
        [EXTENT_NODES] = sizeof(struct recorded_node),
        [EXTENT_CONTEXTS] = sizeof(struct recorded_context),
        [EXTENT_BLOCKS] = sizeof(struct recorded_block),
        [EXTENT_THREADS] = sizeof(struct recorded_thread),
        [EXTENT_SPANS] = sizeof(struct recorded_span),
        [EXTENT_ACCESSES] = sizeof(struct recorded_accesses),
    };
    return sizes[kind];
}

/* The timeline's interval is 2^shift milliseconds. It doubles as the process ages. */
static inline unsigned timeline_shift(uint64_t age)
{
    return age >> TIMELINE_BITS ? 64 - TIMELINE_BITS - (unsigned)__builtin_clzll(age) : 0;
}

static inline uint64_t context_size_at_peak(const struct recorded_context *context,
                                            const struct recorded_process *process)
{
    return context->seen_peak == process->size.peak ? context->size_at_peak : context->live_size;
}

static inline void aggregate_add(struct aggregate *aggregate, uint64_t value, bool is_first)
{
    aggregate->total += value;
    aggregate->least = is_first || value < aggregate->least ? value : aggregate->least;
    aggregate->most = value > aggregate->most ? value : aggregate->most;
}

static inline void context_add_lifetime(struct recorded_context *context, uint32_t born,
                                        uint32_t died)
{
    uint32_t lifetime = died - born, inverted = context->inverted_least_lifetime;
    context->total_lifetime += lifetime;
    context->inverted_least_lifetime = ~lifetime > inverted ? ~lifetime : inverted;
    context->most_lifetime = lifetime > context->most_lifetime ? lifetime : context->most_lifetime;
    context->overlaps += born < context->died;
    context->born = born;
    context->died = died;
}

static inline void accesses_add_block(struct recorded_accesses *sum,
                                      const struct recorded_block *block, uint32_t died,
                                      uint64_t accesses)
{
    bool is_first = sum->block_count++ == 0;
    uint32_t lifetime = died - block->born;
    uint64_t density = accesses * 100 / (block->size ? block->size : 1);
    aggregate_add(&sum->accesses, accesses, is_first);
    aggregate_add(&sum->density, density, is_first);
    aggregate_add(&sum->lifetime_density, density * 1000 / (lifetime ? lifetime : 1), is_first);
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
