/* Each context's live size over time. */
#pragma once
#include "format.h"

void timeline_add_span(struct recorded_context *context, uint32_t index, uint32_t from,
                       uint32_t to);

/* Call this under the context's lock, before its live size changes. */
static inline void timeline_note_change(struct recorded_context *context, uint32_t index,
                                        uint32_t now)
{
    uint32_t from = context->changed;
    if (now <= from)
        return;
    context->changed = now;
    if (context->live_size && (from ^ now) >> timeline_shift(now))
        timeline_add_span(context, index, from, now);
}
