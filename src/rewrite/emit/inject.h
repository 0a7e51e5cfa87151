/* Adds the counting runtime to the output, and makes the loader call it. */
#pragma once
#include "rewrite/emit/emitter.h"

/* Sets the addresses of the runtime's routines in e->counting, given where the copies end. Returns
 * the end of the runtime. */
uint64_t locate_runtime(struct emitter *e);

/* Follows place_fragments. Adds the runtime, its memory, its constants and the jump tables. */
bool add_runtime(struct emitter *e, const char *pattern, struct error *err);

/* Makes the entry point or an initializer start the runtime, and a finalizer end it. */
bool hook_start_and_end(struct emitter *e, struct error *err);
