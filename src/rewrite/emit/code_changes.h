/* Turns the address map into what debug information has to describe. It knows no pass: any code
 * that the map gives an origin is described as that origin is. */
#pragma once
#include "dwarf/extend/code_map.h"
#include "rewrite/emit/emitter.h"

/* The code must have been encoded. */
struct code_changes collect_code_changes(struct emitter *e);

/* Its symbol, or else sub_ADDRESS. It lasts as long as the output. */
const char *name_for_copy(struct emitter *e, const struct fragment *original);
