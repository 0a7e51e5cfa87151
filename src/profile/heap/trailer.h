/* What MemProf has no room for: the functions' names, files and lines, and the figures that only
 * people read. It ends an indexed file, where LLVM's readers never look.
 *
 * In ULEB128 unless stated:
 *     whether access counts are missing, peak size, processes, unfinished processes
 *     the number of functions; for each its GUID (u64), name (a C string), line, and file number,
 *         which is followed by the file's name (a C string) when it first appears
 *     a mask of heap_field bits; the number of sites; for each, in the file's order, those fields
 *     in version 2 only, the full profile (trailer_full.h)
 *     the trailer's offset (u64), its version (u64), and the eight bytes "honeheap"
 *
 * A file without a full profile is written as version 1. */
#pragma once
#include "base/buffer.h"
#include "profile/heap/profile.h"

/* After memprof_read_section. A file without a trailer is sound. */
bool heap_read_trailer(const struct file *file, struct heap_profile *profile, struct error *err);

void heap_write_trailer(const struct heap_profile *profile, const u32_vector *site_order,
                        struct buffer *out);
