/* The symbolizer's index from addresses to units, and within a unit to functions and the calls
 * inlined in them. libdw's own look-up needs .debug_aranges, which clang does not emit, and walks
 * the unit anew for every address. */
#pragma once
#include "base/arena.h"
#include "dwarf/spans.h"
#include "dwarf/symbolizer.h"

#include <elfutils/libdw.h>

struct frame_index {
    VECTOR(struct indexed_unit) units;
    span_index spans;
    uint64_t code_start; /* ranges below it describe code that the linker dropped */
    struct arena paths;
};

void frame_index_build(struct frame_index *index, Dwarf *dwarf, uint64_t code_start);
void frame_index_free(struct frame_index *index);

/* As symbolizer_frames and symbolizer_line. */
size_t frame_index_frames(struct frame_index *index, uint64_t address, source_frame_vector *frames);
bool frame_index_line(struct frame_index *index, uint64_t address, struct source_frame *place);
