/* The copies of jump tables. */
#pragma once
#include "rewrite/emit/emitter.h"

/* Gives the tables addresses, and adds the section for them with `extra` bytes at its end. Returns
 * the address of those bytes. */
uint64_t place_jump_tables(struct emitter *e, size_t extra);

void write_jump_tables(struct emitter *e);
