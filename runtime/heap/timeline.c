/* A context adds a span when it first changes in an interval, so there are no snapshots to take and
 * an idle context costs nothing. When the interval doubles, the spans that no longer cover a
 * multiple of it are reused. A context therefore has at most 2^TIMELINE_BITS spans. */
#include "timeline.h"

#include "tables.h"

static struct recorded_span *span_at(uint32_t index)
{
    return table_item(EXTENT_SPANS, index);
}

static bool are_in_one_interval(uint32_t earlier, uint32_t later)
{
    return (earlier ^ later) >> process->span_shift == 0;
}

/* 0 if there is no room. */
static uint32_t find_unused_span(void)
{
    while (process->span_cursor + 1 < process->record->counts[EXTENT_SPANS]) {
        const struct recorded_span *span = span_at(++process->span_cursor);
        if (are_in_one_interval(span->from, span->to))
            return process->span_cursor;
    }
    if (!table_next_item(EXTENT_SPANS))
        return 0;
    return process->span_cursor = table_add_item(EXTENT_SPANS);
}

void timeline_add_span(struct recorded_context *context, uint32_t index, uint32_t from, uint32_t to)
{
    spin_lock(&process->lock);
    if (timeline_shift(to) > process->span_shift) {
        process->span_shift = timeline_shift(to);
        process->span_cursor = 0;
    }
    struct recorded_span *span = span_at(context->latest_span);
    if (context->latest_span && span->context == index && span->size == context->live_size &&
        are_in_one_interval(span->to, from)) {
        span->to = to;
    } else if ((context->latest_span = find_unused_span())) {
        /* The size goes last, so that a kill cannot give it to another context. */
        span = span_at(context->latest_span);
        span->size = 0;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        *span = (struct recorded_span){.context = index, .from = from, .to = to};
        __atomic_store_n(&span->size, context->live_size, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}
