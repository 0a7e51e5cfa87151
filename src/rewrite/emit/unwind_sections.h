#pragma once
#include "rewrite/emit/emitter.h"

/* Adds .eh_frame, .eh_frame_hdr and the exception tables of the encoded fragments. */
bool add_unwind_sections(struct emitter *e, struct error *err);
