/* Aims the slots of C++ virtual tables at the copies, which saves each virtual call a jump. */
#pragma once
#include "rewrite/rewrite.h"

/* Fills rw->slots, and sets `has_retargeted_slots` of the functions. */
void retarget_virtual_tables(struct rewrite *rw);
