/* A heap profile as a process wrote it: stacks of addresses, and the modules that they lie in.
 * Each file format has a reader that fills one of these; load.c picks the reader. */
#pragma once
#include "base/arena.h"
#include "base/file.h"
#include "profile/heap/history.h"
#include "profile/heap/losses.h"

/* What is known of the blocks that one calling context allocated. Times are in milliseconds, and
 * blocks that are still live count as freed at the end. For one block, in integers:
 *     access density = accesses * 100 / size
 *     lifetime access density = access density * 1000 / max(lifetime, 1) */
enum heap_field {
    /* MemProf's fields, by its own ids. */
    HEAP_ALLOC_COUNT = 1,
    HEAP_TOTAL_ACCESSES,
    HEAP_MIN_ACCESSES,
    HEAP_MAX_ACCESSES,
    HEAP_TOTAL_SIZE,
    HEAP_MIN_SIZE,
    HEAP_MAX_SIZE,
    HEAP_ALLOC_TIME, /* this, the next and the CPUs: of the block that was freed last */
    HEAP_FREE_TIME,
    HEAP_TOTAL_LIFETIME,
    HEAP_MIN_LIFETIME,
    HEAP_MAX_LIFETIME,
    HEAP_ALLOC_CPU,
    HEAP_FREE_CPU,
    HEAP_MIGRATED_COUNT,
    HEAP_OVERLAP_COUNT,
    HEAP_SAME_ALLOC_CPU_COUNT,
    HEAP_SAME_FREE_CPU_COUNT,
    HEAP_DATA_TYPE,
    HEAP_TOTAL_DENSITY,
    HEAP_MIN_DENSITY,
    HEAP_MAX_DENSITY,
    HEAP_TOTAL_LIFETIME_DENSITY,
    HEAP_MIN_LIFETIME_DENSITY,
    HEAP_MAX_LIFETIME_DENSITY,
    HEAP_HISTOGRAM_SIZE, /* histograms are not kept: these two stay 0 */
    HEAP_HISTOGRAM,

    /* Only hone's runtime has these. */
    HEAP_PEAK_SIZE, /* the most bytes that were live at once */
    HEAP_SHORT_LIVED_COUNT,
    HEAP_UNFREED_COUNT,
    HEAP_UNFREED_SIZE,
    HEAP_AT_PEAK_SIZE,     /* live at the peak of the largest process; 0 in the others */
    HEAP_AT_OWN_PEAK_SIZE, /* live at the peak of its own process */
    HEAP_THREAD_PEAK_SIZE, /* HEAP_PEAK_SIZE, in one thread */
    HEAP_FIELD_END
};

#define HEAP_BIT(field) (UINT64_C(1) << (field))
#define HEAP_FIELDS_UP_TO(last) ((UINT64_C(2) << (last)) - 2)

struct heap_stats {
    uint64_t of[HEAP_FIELD_END];
};

enum { HEAP_BUILD_ID_LIMIT = 32, HEAP_DEPTH_LIMIT = 1 << 16 };

struct heap_module {
    const char *path; /* where the process loaded it from; NULL if the file does not say */
    uint8_t build_id[HEAP_BUILD_ID_LIMIT];
    uint8_t build_id_size;       /* may be 0 */
    bool is_program;             /* the main executable */
    uint64_t start, end, offset; /* as a MemProf file gives them; only ever shown */
    bool has_file_offsets;       /* in place of addresses, as in MemProf version 2 */
};

#define HEAP_NO_MODULE UINT32_MAX

/* A call: its return address less 1, as the module's ELF file numbers it. */
struct heap_address {
    uint64_t address;
    uint32_t module; /* HEAP_NO_MODULE leaves the run-time address */
};

/* The stack starts with the caller of malloc or operator new. */
struct heap_captured_context {
    const uint32_t *stack; /* indices in `addresses` */
    uint32_t depth;
    uint32_t thread; /* in the history, if there is one; may be NO_INDEX */
    struct heap_stats stats;
};

/* A zeroed capture is empty. It borrows nothing from its file: paths and stacks are in `arena`.
 * An address or a stack may be listed more than once. */
struct heap_capture {
    VECTOR(struct heap_module) modules;
    VECTOR(struct heap_address) addresses;
    VECTOR(struct heap_captured_context) contexts;

    uint32_t memprof_version; /* 0 for a file of hone's runtime */
    uint64_t fields;          /* of such a file: a bit for each heap_field that it has */
    bool has_accesses;        /* without access counts, nothing may be called cold */
    uint64_t peak_size;       /* of the whole process; 0 if unknown */
    size_t process_count, unfinished_count;
    struct heap_losses losses;
    struct heap_history history;
    struct arena arena;
};

void heap_capture_free(struct heap_capture *capture);
