/* USDT probes, where tracers and debuggers put breakpoints: .note.stapsdt. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"
#include "dwarf/extend/code_map.h"

#define SECTION_USDT_NOTES ".note.stapsdt"

/* Writes `notes` again, with one more for each copy of a probe and none for a probe under a patch.
 * What cannot be read is kept as it is. */
void extend_usdt_notes(struct cursor notes, const struct code_map *map, struct buffer *out);
