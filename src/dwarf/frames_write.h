/* Writes .eh_frame and its search table, .eh_frame_hdr. */
#pragma once
#include "base/buffer.h"
#include "dwarf/frames.h"

/* The size of the search table for so many records. */
size_t frames_index_size(size_t fde_count);

/* Writes the FDEs of `old` and then the records of `frames`, whose CIEs start with those of `old`.
 * Every pointer comes out relative, so that neither
 * section needs relocations. False if a pointer is more than 2 GiB away. */
bool frames_write(const struct frames *old, const struct frames *frames, uint64_t address,
                  struct buffer *section, uint64_t index_address, struct buffer *index);
