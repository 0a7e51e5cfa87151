/* The files that hone's heap runtime writes (runtime/heap/format.h). */
#pragma once
#include "base/buffer.h"
#include "heap/format.h"
#include "profile/heap/capture.h"

/* One program image: a process that calls exec has two. The lives of its blocks have been ended. */
struct ledger_part {
    struct recorded_process process;
    struct buffer tables[EXTENT_BLOCKS]; /* as many items as `process.counts` says */
    bool was_replaced;                   /* by exec */
};

/* A zeroed ledger is empty. It borrows nothing from its file. */
struct ledger {
    VECTOR(struct ledger_part) parts;
};

bool is_ledger(const uint8_t *data, size_t size);

/* The caller frees `ledger` even after a failure. */
bool ledger_read(const struct file *file, struct ledger *ledger, struct error *err);
void ledger_free(struct ledger *ledger);

/* Without live blocks, counters or spare room. Processes can go on adding to it. */
void ledger_write(const struct ledger *ledger, struct buffer *out);

static inline bool ledger_part_is_unfinished(const struct ledger_part *part)
{
    return part->process.life.finished == 0 && !part->was_replaced;
}

struct ledger_totals {
    uint64_t count, size, unfreed_count, unfreed_size;
    uint64_t peak_size; /* of the largest process */
    size_t process_count, unfinished_count;
    bool has_accesses, is_incomplete;
};
struct ledger_totals ledger_totals(const struct ledger *ledger);

bool ledger_read_capture(const struct file *file, struct heap_capture *capture, struct error *err);
