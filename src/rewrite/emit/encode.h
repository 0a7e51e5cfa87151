#pragma once
#include "rewrite/emit/emitter.h"

/* Writes the copies and the veneers, and then the patches and vtable entries that lead to them. */
bool encode_code(struct emitter *e, struct error *err);
