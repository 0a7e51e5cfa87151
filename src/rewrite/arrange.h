/* The order of the new code. */
#pragma once
#include "rewrite/rewrite.h"

/* Gives each function a copy: its blocks in order, split by how often they ran. */
void arrange_blocks(struct rewrite *rw, const u32_vector *functions);

/* Puts rw->pieces, which have been measured, in order. */
void arrange_pieces(struct rewrite *rw);
