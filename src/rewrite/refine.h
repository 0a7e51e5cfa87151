/* Trades a little size for speed where a profile says that it pays. */
#pragma once
#include "rewrite/rewrite.h"

/* Repeats short blocks in place of jumps to them, and aligns the hottest code. */
void refine_copies(struct rewrite *rw, const u32_vector *functions);
