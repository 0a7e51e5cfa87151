/* The counters and the bitmap. Their sections are either private memory that holds this process's
 * counts, or a window on a slot. A slot has the counts of earlier processes too, so a copy of it as
 * it was found, the floor, tells which are this process's to reset or to take elsewhere.
 *
 * `image` is the process's slot, or NULL if it has none. */
#pragma once
#include "slots.h"

#include <stdbool.h>
#include <stdint.h>

/* False if the program cannot reset, move or copy its counts, so that no floor is needed. */
extern bool counts_need_floor;

void counts_start(void);

/* Moves the process's counts from one slot to another; either may have no image. Other threads may
 * go on counting. `fd` is the file of `to`, whose plan is slot_plan. */
int counts_move(const struct slot *from, const struct slot *to, int fd);

/* Starts from no counts in `to`, or in private memory, and leaves the old slot as it is. */
int counts_restart(const struct slot *to, int fd);

/* Makes the counts so far the slot's for good. With `remember`, counts_copy still has them. */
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
