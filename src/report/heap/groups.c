#include "report/heap/groups.h"

#include "base/sort.h"
#include "report/heap/contexts.h"

struct group {
    uint64_t rank;                /* the least comes first */
    struct profile_thread thread; /* one of its threads */
    struct heap_stats sides[2];
};

struct groups {
    VECTOR(struct group) all;
    struct table index;
    enum thread_grouping grouping;
    bool by_name;
};

static uint64_t key_of(const struct groups *groups, const struct profile_thread *thread,
                       size_t index)
{
    bool by_thread = groups->grouping == GROUP_BY_THREAD;
    if (!groups->by_name)
        return by_thread ? index : thread->process;
    return 3 * hash_bytes(thread->process_name, strlen(thread->process_name)) +
           (by_thread ? hash_bytes(thread->name, strlen(thread->name)) : 0);
}

static void add_profile(struct groups *groups, const struct heap_profile *profile, unsigned side)
{
    const profile_thread_vector *threads = &profile->history.threads;
    uint32_t *indices = ALLOCATE(uint32_t, threads->count);
    for (size_t i = 0; i < threads->count; i++) {
        struct profile_thread thread = threads->items[i];
        uint32_t next = (uint32_t)groups->all.count;
        indices[i] = table_intern(&groups->index, key_of(groups, &thread, i), next);
        if (groups->by_name)
            thread.process_id = thread.id = 0;
        if (indices[i] == next)
            VECTOR_PUSH(&groups->all, (struct group){.thread = thread});
    }
    for (size_t i = 0; i < profile->sites.count; i++) {
        struct heap_site site = profile->sites.items[i];
        site.stats.of[HEAP_AT_PEAK_SIZE] = site.stats.of[HEAP_AT_OWN_PEAK_SIZE];
        if (site.thread != NO_INDEX)
            heap_stats_add(&groups->all.items[indices[site.thread]].sides[side], &site.stats, 1);
    }
    free(indices);
}

static void groups_free(struct groups *groups)
{
    VECTOR_FREE(&groups->all);
    table_free(&groups->index);
}

/* A group has no peak of its own, only its part of its process's. */
static enum heap_field order_of(const struct heap_report *report)
{
    return report->order == HEAP_PEAK_SIZE ? HEAP_AT_PEAK_SIZE : report->order;
}

static void print_label(const struct groups *groups, const struct group *group, struct buffer *text)
{
    char *thread = thread_label(&group->thread), *process = process_label(&group->thread);
    if (groups->grouping == GROUP_BY_THREAD) {
        buffer_printable(text, thread);
        buffer_text(text, " of ");
    }
    buffer_printable(text, process);
    buffer_u8(text, '\n');
    free(thread);
    free(process);
}

static void begin_group(const struct groups *groups, const struct group *group, struct json *json)
{
    json_begin_object(json, NULL);
    json_string(json, "process", group->thread.process_name);
    if (!groups->by_name)
        json_unsigned(json, "pid", group->thread.process_id);
    if (groups->grouping == GROUP_BY_THREAD)
        json_string(json, "thread", group->thread.name);
    if (groups->grouping == GROUP_BY_THREAD && !groups->by_name)
        json_unsigned(json, "tid", group->thread.id);
}

static void print_rest(size_t count, size_t shown, struct buffer *text)
{
    if (count > shown)
        buffer_printf(text, "and %s more; --all lists them\n", grouped(count - shown).text);
}

void report_heap_groups(const struct heap_profile *profile, const struct heap_report *report)
{
    struct json *json = report->json;
    struct groups groups = {.grouping = report->grouping};
    add_profile(&groups, profile, 0);
    for (size_t i = 0; i < groups.all.count; i++)
        groups.all.items[i].rank = ~groups.all.items[i].sides[0].of[order_of(report)];
    VECTOR_SORT_BY_KEY(&groups.all);
    uint64_t fields = shown_fields(profile) & ~HEAP_BIT(HEAP_PEAK_SIZE);
    if (json)
        json_begin_array(json, "groups");
    else
        buffer_printf(report->text, "\n%11s %15s %11s %11s  %s\n", "allocated", "allocations",
                      report->grouping == GROUP_BY_PROCESS ? "peak" : "at peak", "never freed",
                      THREAD_GROUPING_NAMES[report->grouping]);
    for (size_t i = 0; i < MINIMUM(groups.all.count, report->top); i++) {
        const struct group *group = &groups.all.items[i];
        const uint64_t *of = group->sides[0].of;
        if (json) {
            begin_group(&groups, group, json);
            figures_in_json(&group->sides[0], fields, json);
            json_end_object(json);
            continue;
        }
        struct short_text at_peak = byte_size(of[HEAP_AT_PEAK_SIZE]);
        buffer_printf(report->text, "%11s %15s %11s %11s  ", byte_size(of[HEAP_TOTAL_SIZE]).text,
                      grouped(of[HEAP_ALLOC_COUNT]).text,
                      fields & HEAP_BIT(HEAP_AT_PEAK_SIZE) ? at_peak.text : "unknown",
                      byte_size(of[HEAP_UNFREED_SIZE]).text);
        print_label(&groups, group, report->text);
    }
    if (json)
        json_end_array(json);
    else
        print_rest(groups.all.count, report->top, report->text);
    groups_free(&groups);
}

void report_heap_group_difference(const struct heap_profile *a, const struct heap_profile *b,
                                  const struct heap_report *report)
{
    struct json *json = report->json;
    enum heap_field order = order_of(report);
    struct groups groups = {.grouping = report->grouping, .by_name = true};
    add_profile(&groups, a, 0);
    add_profile(&groups, b, 1);
    for (size_t i = 0; i < groups.all.count; i++) {
        struct group *group = &groups.all.items[i];
        group->rank = rank_of_change(group->sides[0].of[order], group->sides[1].of[order]);
    }
    VECTOR_SORT_BY_KEY(&groups.all);
    if (json)
        json_begin_array(json, "groups");
    else
        buffer_printf(report->text, "\n%16s %15s %15s  %s\n", figure_words(order), "A", "B",
                      THREAD_GROUPING_NAMES[report->grouping]);
    for (size_t i = 0; i < MINIMUM(groups.all.count, report->top); i++) {
        const struct group *group = &groups.all.items[i];
        uint64_t from = group->sides[0].of[order], to = group->sides[1].of[order];
        if (json) {
            begin_group(&groups, group, json);
            json_signed(json, "change", (int64_t)(to - from));
            for (unsigned side = 0; side < 2; side++) {
                json_begin_object(json, side ? "b" : "a");
                figures_in_json(&group->sides[side],
                                shown_fields(side ? b : a) & ~HEAP_BIT(HEAP_PEAK_SIZE), json);
                json_end_object(json);
            }
            json_end_object(json);
            continue;
        }
        buffer_printf(report->text, "%16s %15s %15s  ", change_text(order, from, to).text,
                      figure_text(order, from).text, figure_text(order, to).text);
        print_label(&groups, group, report->text);
    }
    if (json)
        json_end_array(json);
    else
        print_rest(groups.all.count, report->top, report->text);
    groups_free(&groups);
}
