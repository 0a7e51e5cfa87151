#include "report/heap/contexts.h"

#include <stdio.h>

const char *const HEAP_CLASS_NAMES[] = {
    [HEAP_NOT_COLD] = "not cold", [HEAP_COLD] = "cold", [HEAP_HOT] = "hot"};

static const struct figure {
    enum heap_field field;
    bool is_size;
    const char *key, *words;
} FIGURES[] = {
    {HEAP_ALLOC_COUNT, false, "allocations", "allocations"},
    {HEAP_TOTAL_SIZE, true, "bytes", "allocated"},
    {HEAP_TOTAL_LIFETIME, false, "total_lifetime_ms", "ms of lifetime"},
    {HEAP_TOTAL_ACCESSES, false, "accesses", "accesses"},
    {HEAP_PEAK_SIZE, true, "peak_bytes", "at its own peak"},
    {HEAP_AT_PEAK_SIZE, true, "at_peak_bytes", "live at the peak"},
    {HEAP_SHORT_LIVED_COUNT, false, "short_lived", "short-lived"},
    {HEAP_UNFREED_COUNT, false, "unfreed", "blocks never freed"},
    {HEAP_UNFREED_SIZE, true, "unfreed_bytes", "never freed"},
};

uint64_t shown_fields(const struct heap_profile *profile)
{
    return profile->fields & ~(profile->lacks_accesses ? HEAP_BIT(HEAP_TOTAL_ACCESSES) : 0);
}

struct contexts contexts_by_stack(const struct heap_profile *profile, const uint32_t *stacks,
                                  struct heap_limits limits)
{
    struct contexts result = {.fields = shown_fields(profile)};
    u32_vector sites = heap_list_contexts(profile);
    for (size_t i = 0; i < sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[sites.items[i]];
        uint32_t stack = stacks ? stacks[site->stack] : site->stack;
        uint32_t next = (uint32_t)result.all.count;
        uint32_t index = table_intern(&result.by_stack, stack, next);
        enum heap_class class = heap_classify(&site->stats, limits);
        if (index == next)
            VECTOR_PUSH(&result.all, (struct context){.stack = stack, .class = class});
        struct context *context = &result.all.items[index];
        context->class = context->class == class ? class : HEAP_NOT_COLD;
        heap_stats_add(&context->stats, &site->stats, 1);
        heap_stats_add(&result.total, &site->stats, 1);
    }
    for (size_t i = 0; i < result.all.count; i++)
        if (result.all.items[i].class == HEAP_COLD) {
            result.cold_count++;
            heap_stats_add(&result.cold, &result.all.items[i].stats, 1);
        }
    VECTOR_FREE(&sites);
    return result;
}

void contexts_free(struct contexts *contexts)
{
    VECTOR_FREE(&contexts->all);
    table_free(&contexts->by_stack);
}

void figures_in_json(const struct heap_stats *stats, uint64_t fields, struct json *json)
{
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++)
        if (fields & HEAP_BIT(FIGURES[i].field))
            json_unsigned(json, FIGURES[i].key, stats->of[FIGURES[i].field]);
}

void totals_in_json(const struct heap_profile *profile, const struct contexts *contexts,
                    struct json *json)
{
    figures_in_json(&contexts->total, contexts->fields & ~HEAP_BIT(HEAP_PEAK_SIZE), json);
    if (profile->peak_size)
        json_unsigned(json, "peak_bytes", profile->peak_size);
    json_unsigned(json, "context_count", contexts->all.count);
    json_unsigned(json, "cold_context_count", contexts->cold_count);
    json_bool(json, "has_access_counts", !profile->lacks_accesses);
    json_unsigned(json, "processes", profile->process_count);
    json_unsigned(json, "unfinished", profile->unfinished_count);
    losses_in_json(&profile->losses, json);
}

void print_amount(uint64_t bytes, uint64_t count, struct buffer *text)
{
    buffer_printf(text, "%s in %s allocation%s", byte_size(bytes).text, grouped(count).text,
                  plural(count));
}

void losses_in_json(const struct heap_losses *losses, struct json *json)
{
    string_vector sentences = heap_losses_describe(losses);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < sentences.count; i++)
        json_string(json, NULL, sentences.items[i]);
    json_end_array(json);
    string_vector_free(&sentences);
}

static const struct figure *figure_of(enum heap_field field)
{
    const struct figure *figure = FIGURES;
    while (figure->field != field && figure + 1 < FIGURES + COUNT_OF(FIGURES))
        figure++;
    return figure;
}

struct short_text figure_text(enum heap_field field, uint64_t value)
{
    return figure_of(field)->is_size ? byte_size(value) : grouped(value);
}

const char *figure_words(enum heap_field field)
{
    return figure_of(field)->words;
}

struct short_text change_text(enum heap_field field, uint64_t from, uint64_t to)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%c%.30s", to < from ? '-' : '+',
             figure_text(field, to < from ? from - to : to - from).text);
    return result;
}

uint64_t rank_of_change(uint64_t from, uint64_t to)
{
    uint64_t amount = MINIMUM(to < from ? from - to : to - from, INT64_MAX);
    return (to > from ? INT64_MAX : UINT64_MAX) - amount;
}
