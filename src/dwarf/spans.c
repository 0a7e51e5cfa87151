#include "dwarf/spans.h"

#include "base/sort.h"

static uint32_t first_open_at(const span_index *spans, uint32_t index, uint64_t address)
{
    while (index != NO_INDEX && spans->items[index].end <= address)
        index = spans->items[index].outer;
    return index;
}

void spans_finish(span_index *spans)
{
    VECTOR_SORT_BY_KEY(spans);
    for (uint32_t i = 0; i < spans->count; i++)
        spans->items[i].outer = first_open_at(spans, i ? i - 1 : NO_INDEX, spans->items[i].start);
}

uint32_t spans_find(const span_index *spans, uint64_t address)
{
    size_t started = COUNT_BELOW(spans->items, spans->count, address + 1);
    uint32_t index = first_open_at(spans, started ? (uint32_t)started - 1 : NO_INDEX, address);
    return index == NO_INDEX ? NO_INDEX : spans->items[index].item;
}
