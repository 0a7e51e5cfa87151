#pragma once
#include "rewrite/load/binary.h"

enum { FRAGMENT_SIZE_LIMIT = 256 << 20 };

/* Fills the fragments, the functions and the references. */
void discover_functions(struct binary *binary);

/* Makes fragment_at work for the fragments so far, which must be sorted. */
void index_fragments(struct binary *binary);
