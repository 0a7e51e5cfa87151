/* Finds the innermost of a set of address ranges, which may nest. A zeroed index is empty. */
#pragma once
#include "base/table.h"
#include "base/vector.h"

struct span {
    uint64_t start, end;
    uint32_t item;
    uint32_t outer; /* the span that was still open where this one starts */
};
typedef VECTOR(struct span) span_index;

static inline void spans_add(span_index *spans, uint64_t start, uint64_t end, size_t item)
{
    VECTOR_PUSH(spans, (struct span){.start = start, .end = end, .item = (uint32_t)item});
}

/* Call it after the last spans_add. Of spans that start together, the one added last is taken to
 * be the innermost. */
void spans_finish(span_index *spans);

/* The item, or NO_INDEX. */
uint32_t spans_find(const span_index *spans, uint64_t address);
