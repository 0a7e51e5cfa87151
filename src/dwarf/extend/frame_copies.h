/* Code that was built without unwind tables has its call frame information in .debug_frame (6.4.1).
 * This gives the copies theirs. */
#pragma once
#include "dwarf/extend/sections.h"

bool extend_frames(struct debug_sections *x);
