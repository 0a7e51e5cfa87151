/* The files that hone's heap runtime writes (runtime/heap/format.h). */
#pragma once
#include "base/buffer.h"
#include "heap/format.h"
#include "profile/heap/capture.h"

/* One program image: a process that calls exec has two. The lives of its blocks have been ended. */
struct raw_heap_process {
    struct recorded_process record;
    struct buffer tables[EXTENT_BLOCKS]; /* as many items as `process.counts` says */
    bool was_replaced;                   /* by exec */
};

/* A zeroed raw heap profile is empty. It borrows nothing from its file. */
struct raw_heap {
    VECTOR(struct raw_heap_process) processes;
};

bool is_raw_heap(const uint8_t *data, size_t size);

/* The caller frees `raw heap profile` even after a failure. */
bool raw_heap_read(const struct file *file, struct raw_heap *raw, struct error *err);
void raw_heap_free(struct raw_heap *raw);

/* Without live blocks, counters or spare room. Processes can go on adding to it. */
void raw_heap_write(const struct raw_heap *raw, struct buffer *out);

static inline bool raw_heap_process_is_unfinished(const struct raw_heap_process *process)
{
    return process->record.life.finished == 0 && !process->was_replaced;
}

struct raw_heap_totals {
    uint64_t count, size, unfreed_count, unfreed_size;
    uint64_t peak_size; /* of the largest process */
    size_t process_count, unfinished_count;
    bool has_accesses, is_incomplete;
};
struct raw_heap_totals raw_heap_totals(const struct raw_heap *raw);

bool raw_heap_read_capture(const struct file *file, struct heap_capture *capture,
                           struct error *err);
