/* `hone show --timeline`: live bytes over time, in all and for each context. */
#pragma once
#include "profile/heap/select.h"
#include "report/heap/contexts.h"

/* A chart, or the JSON member "timeline". */
void report_heap_timeline(const struct heap_profile *profile, const struct size_timeline *timeline,
                          const struct heap_report *report);

/* A timeline's spans, linked by the context that they belong to. */
struct series {
    const struct size_timeline *timeline;
    uint32_t *first, *next; /* an index in the spans, plus 1; 0 at the end */
};

struct series series_by_context(const struct heap_profile *profile,
                                const struct size_timeline *timeline,
                                const struct contexts *contexts);

/* Adds the member "live_bytes", with a size for each point. */
void series_in_json(const struct series *series, size_t context, struct json *json);
void series_free(struct series *series);
