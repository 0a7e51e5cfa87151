/* What hone adds to LLVM's raw profiles, as the runtime and hone's reader share it.
 *
 * A file is a row of slots, each a whole raw profile of one module that one live process at a time
 * counts in. The additions lie where llvm-profdata sees padding:
 *
 *     header, build id, records     addresses in them are relative to the module
 *     mark                          padding
 *     inherited counts              padding; only in coverage builds (inherited_format.h)
 *     value log                     padding; whole pages
 *     counters, bitmap              whole pages, mapped over the module's sections
 *     tail 0, tail 1                each has the names, virtual tables and value data
 *
 * LLVM's value data cannot be updated in place, so values are counted in the log. To publish them,
 * a process writes the shown tail plus the log into the hidden tail, and then swaps the two with
 * one store to the header's last padding size. A tail's last block claims all up to the slot's end,
 * which hides tail 1 while tail 0 is shown. A module without value sites has no log and one tail.
 *
 * If the log or a tail runs out of room, the process moves to a new slot that has more. Later
 * processes use slots of the largest capacity in the file.
 */
#pragma once
#include "store/layout.h"

#define SLOT_MAGIC UINT64_C(0x746f6c73656e6f68) /* "honeslot" */

enum { SLOT_VERSION = 1, SLOT_VERSION_WITH_INHERITED = 2 };

/* Offsets count from the slot's start. */
struct slot_mark {
    uint64_t magic;
    uint32_t version;
    uint32_t last_process; /* with its start time, this tells a process that has called exec */
    uint64_t last_start_time;
    uint64_t size;
    uint64_t identity; /* of the module */
    uint64_t log_offset, log_capacity;
    /* Where the value data starts that the log adds to. If another is shown, the process was killed
     * between publishing the log and clearing it. */
    uint64_t log_base;
    struct pool_slot processes;
};

/* The log is an array of these. Node 0 is not a value: its `next` is the number of the last node
 * in use, and may have run past the capacity. */
struct value_node {
    uint64_t value; /* as the process saw it */
    uint64_t count;
    uint32_t next; /* at the same site, or 0 */
    uint32_t site; /* numbered through all records and kinds */
    uint64_t key;  /* the value as the file has it, the same in every run */
};

_Static_assert(sizeof(struct slot_mark) == 128 && sizeof(struct value_node) == 32, "file layout");

static inline bool is_slot_mark(const struct slot_mark *mark)
{
    return mark->magic == SLOT_MAGIC &&
           (mark->version == SLOT_VERSION || mark->version == SLOT_VERSION_WITH_INHERITED);
}

/* Node 0 included. */
static inline uint32_t log_length(const struct value_node *log, uint64_t capacity)
{
    uint64_t last = __atomic_load_n(&log->next, __ATOMIC_RELAXED);
    return (uint32_t)(last < capacity ? last + 1 : capacity);
}

static inline bool log_has_counts(const struct value_node *nodes, uint32_t count)
{
    for (uint32_t n = 1; n < count; n++)
        if (nodes[n].count)
            return true;
    return false;
}
