/* What the views of a heap profile share: its contexts summed by stack, and their figures. */
#pragma once
#include "base/text.h"
#include "report/heap/report.h"

extern const char *const HEAP_CLASS_NAMES[];

/* All contexts with one stack. They have a class only if they agree on it. */
struct context {
    uint32_t stack;
    enum heap_class class;
    struct heap_stats stats;
};

struct contexts {
    VECTOR(struct context) all;
    struct table by_stack;
    struct heap_stats total, cold;
    uint64_t cold_count;
    uint64_t fields;
};

/* The fields that the profile has figures for. */
uint64_t shown_fields(const struct heap_profile *profile);

/* `stacks` renumbers the profile's stacks, and may be NULL. */
struct contexts contexts_by_stack(const struct heap_profile *profile, const uint32_t *stacks,
                                  struct heap_limits limits);
void contexts_free(struct contexts *contexts);

void figures_in_json(const struct heap_stats *stats, uint64_t fields, struct json *json);
void totals_in_json(const struct heap_profile *profile, const struct contexts *contexts,
                    struct json *json);

/* "1.5 KiB in 3 allocations" */
void print_amount(uint64_t bytes, uint64_t count, struct buffer *text);

/* A value of the field, in bytes or as a count. */
struct short_text figure_text(enum heap_field field, uint64_t value);

/* The words that follow such a value, as "never freed". */
const char *figure_words(enum heap_field field);

/* The change with its sign: "+1.5 KiB". */
struct short_text change_text(enum heap_field field, uint64_t from, uint64_t to);

/* A key that sorts the largest growth first, then the largest decline, then no change. */
uint64_t rank_of_change(uint64_t from, uint64_t to);
