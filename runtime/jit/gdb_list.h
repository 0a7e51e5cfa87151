/* Finds what is new in the list of GDB's JIT interface, at a cost that does not grow with the list.
 * JITs add entries at its head, and free entries whose memory later ones may reuse. */
#pragma once
#include "jit/address_map.h"
#include "jit/fallible_buffer.h"

/* From GDB's manual, "JIT Declarations". */
struct gdb_entry {
    const struct gdb_entry *older, *newer;
    const void *image;
    uint64_t size;
};

struct gdb_descriptor {
    uint32_t version, action;
    const struct gdb_entry *changed, *newest;
};

/* The entries of one list that have been dealt with. A zeroed one has none. */
struct gdb_history {
    const struct gdb_descriptor *descriptor;
    struct fallible_buffer entries; /* oldest first */
    struct address_map positions;   /* from 1, by the entry's address */
};

/* Returns an errno value. After ENOEXEC or EFAULT the object is not offered again. */
typedef int gdb_visitor(void *context, const void *image, size_t size);

/* Visits the new objects, oldest first, and returns the first failure. */
int gdb_visit_new_objects(struct gdb_history *history, gdb_visitor *visit, void *context);
void gdb_history_free(struct gdb_history *history);
