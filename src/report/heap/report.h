/* `hone show` and `hone diff` of heap profiles: the calling contexts that allocate most. */
#pragma once
#include "profile/heap/profile.h"
#include "profile/heap/stats.h"
#include "report/json.h"

struct heap_report {
    size_t top, depth; /* how many contexts, and how many frames of each in text */
    enum heap_field order;
    struct heap_limits limits;
    struct buffer *text;
    struct json *json; /* takes the place of `text` if it is set */
    bool is_brief;     /* text shortens long names, and skips the standard library's internals */
    /* These need a history. In text, each takes the place of the list of contexts. */
    enum thread_grouping grouping;
    bool has_timeline;
};

void report_heap_contexts(const struct heap_profile *profile, const struct heap_report *report);

/* Adds the stacks of `b` to `a`. */
void report_heap_difference(struct heap_profile *a, const struct heap_profile *b,
                            const struct heap_report *report);

/* Adds the member "warnings". */
void losses_in_json(const struct heap_losses *losses, struct json *json);
