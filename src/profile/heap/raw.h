/* The files that hone's heap runtime writes (runtime/heap/format.h). */
#pragma once
#include "base/buffer.h"
#include "heap/format.h"
#include "profile/heap/capture.h"

/* One program image: a process that calls exec has two. Its live blocks have been added to their
 * contexts' lifetimes, and it has no table of them. */
struct raw_heap_process {
    struct recorded_process record;
    struct buffer tables[EXTENT_KINDS]; /* as many items as `record.counts` says */
};

#define RAW_HEAP_ITEMS(process, table, type) ((type *)(void *)(process)->tables[table].data)

/* A zeroed profile is empty. It borrows nothing from its file. */
struct raw_heap {
    VECTOR(struct raw_heap_process) processes;
    struct unrecorded_totals unrecorded;
};

bool is_raw_heap(const uint8_t *data, size_t size);

/* The file may be in use by running processes. The caller frees `raw` even after a failure. */
bool raw_heap_read(const struct file *file, struct raw_heap *raw, struct error *err);
void raw_heap_free(struct raw_heap *raw);

/* The size of what raw_heap_write writes. */
uint64_t raw_heap_size(const struct raw_heap *raw);

/* Writes it without live blocks, counters or spare room. Processes can go on adding to the file. */
typedef void raw_heap_sink(void *context, const void *data, size_t size);
void raw_heap_write(const struct raw_heap *raw, raw_heap_sink *write, void *context);

static inline bool raw_heap_process_is_unfinished(const struct raw_heap_process *process)
{
    return process->record.life.finished == 0 &&
           !(process->record.flags & (PROCESS_REPLACED | PROCESS_CALLED_EXEC));
}

struct raw_heap_totals {
    uint64_t count, size, unfreed_count, unfreed_size;
    uint64_t peak_size; /* of the largest process */
    size_t process_count, unfinished_count;
    bool has_accesses;
    struct heap_losses losses;
};
struct raw_heap_totals raw_heap_totals(const struct raw_heap *raw);

bool raw_heap_read_capture(const struct file *file, struct heap_capture *capture,
                           struct error *err);
