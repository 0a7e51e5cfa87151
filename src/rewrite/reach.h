/* Keeps a counting copy within 32-bit reach. Patches, copies, counters and unwind tables all refer
 * to each other, and to the original, by such distances. */
#pragma once
#include "rewrite/rewrite.h"

/* Refuses a binary whose code is far too large to count, from its headers alone. A binary that
 * loading will refuse passes. */
bool check_room_for_counting(const char *path, const void *data, size_t size,
                             const struct rewrite_settings *settings, struct error *err);

/* The stage after measuring. Drops the copies of the last functions until the rest fit, and says
 * so.
 */
bool run_reach(struct rewrite *rw, struct error *err);
