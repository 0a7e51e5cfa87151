/* A full heap profile in the trailer of an indexed file. In ULEB128 unless stated:
 *
 *     the totals and functions, as at the start of the trailer
 *     the five members of struct heap_losses
 *     the number of frames; for each its function, line offset, column and whether it is inlined
 *     the number of stacks; for each its frame, and the distance back to its caller or 0 for none
 *     the number of processes; for each its start time, duration, peak time, peak size, whether it
 *         is unfinished and whether it was replaced
 *     the number of threads; for each its process, the two ids and the two names (C strings)
 *     a mask of the heap_field bits that the profile has; the number of sites; for each its stack,
 *         its thread plus 1, a mask of its fields that are not 0, and those fields
 *     the number of spans; for each its size, site, start and end */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/heap/profile.h"

/* The readers set `in->failed` on malformed input. */
void heap_read_totals_and_functions(struct cursor *in, struct heap_profile *profile);
void heap_read_full_profile(struct cursor *in, struct heap_profile *profile);

void heap_write_totals_and_functions(const struct heap_profile *profile, struct buffer *out);
void heap_write_full_profile(const struct heap_profile *profile, struct buffer *out);
