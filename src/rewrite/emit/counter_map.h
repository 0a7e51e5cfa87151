#pragma once
#include "rewrite/emit/emitter.h"

/* Numbers the counters and the indirect-target sites, and fills e->profile_head. */
void write_counter_map(struct emitter *e);
