/* Chooses how much of each function to copy, so that the file grows little. */
#pragma once
#include "rewrite/rewrite.h"

/* Sets each block's `extent`, and each function's. Those with none get a reason. */
void choose_extents(struct rewrite *rw, const u32_vector *functions);
