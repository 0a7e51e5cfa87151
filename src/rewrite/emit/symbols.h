#pragma once
#include "rewrite/emit/emitter.h"

/* Adds the symbols of the copies and the address map, and extends USDT notes and DWARF. */
bool add_symbols_and_debug_info(struct emitter *e, struct error *err);
