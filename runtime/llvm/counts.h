/* The counters and the bitmap. Their sections are either private memory or a mapping of a slot. A
 * slot also has the counts of earlier processes. A copy of the slot as this process found it, the
 * baseline, is subtracted to get the counts that the process may reset, move or copy.
 *
 * `image` is the process's slot, or NULL if it has none. */
#pragma once
#include "slots.h"

#include <stdbool.h>
#include <stdint.h>

/* False if the process never resets, moves or copies its counts, so that no baseline is needed. */
extern bool counts_need_baseline;

void counts_start(void);

/* Moves the process's counts from one slot to another; either may have no image. Other threads may
 * go on counting. `fd` is the file of `to`, whose plan is slot_plan. */
int counts_move(const struct slot *from, const struct slot *to, int fd);

/* Starts from no counts in `to`, or in private memory, and leaves the old slot as it is. */
int counts_restart(const struct slot *to, int fd);

/* Makes the counts so far permanent, so that a reset leaves them. With `remember`, counts_copy
 * still has them. */
void counts_commit(uint8_t *image, bool remember);

/* Drops those that are not committed. */
void counts_reset(void);

/* Writes the counts since the last reset into zeroed memory. */
void counts_copy(uint8_t *counters, uint8_t *bitmap);

/* Adds to a part of the process's counters, or of its bitmap. */
void counts_add_counters(uint64_t offset, const uint8_t *counters, uint64_t size);
void counts_add_bitmap(uint64_t offset, const uint8_t *bitmap, uint64_t size);

/* For a signal handler: whether the address is in the sections, and puts private memory there. */
bool counts_hold(uintptr_t address);
void counts_unmap(void);

bool counts_are_mapped(void);
void counts_release(void);
