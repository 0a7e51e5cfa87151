/* Adds the counting runtime to the output, and makes the loader call it. */
#pragma once
#include "rewrite/rewrite.h"

/* Follows place_pieces: adds the runtime, its memory and the constants, and sets rw->counting.
 * `head` starts with a struct raw_head. */
bool add_runtime(struct rewrite *rw, const struct buffer *head, const char *pattern,
                 struct error *err);

/* Follows emit_copies. */
bool hook_start_and_end(struct rewrite *rw, struct error *err);

/* Tells the counting code where the runtime's routines will be, given where the copies end. Returns
 * the end of the runtime. */
uint64_t locate_runtime(struct rewrite *rw);
