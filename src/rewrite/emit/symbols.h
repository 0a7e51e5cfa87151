#pragma once
#include "base/listener.h"
#include "rewrite/emit/emitter.h"

/* Adds the symbols of the copies and the address map, and extends USDT notes and DWARF. */
/* `destination` is the path that the file with the DWARF will have, or NULL if that is unknown. */
bool add_symbols_and_debug_info(struct emitter *e, const char *destination,
                                const struct listener *listener, struct error *err);
