#include "profile/heap/select.h"

#include "base/sort.h"

static uint32_t process_of(const struct heap_profile *profile, const struct heap_site *site)
{
    return profile->history.threads.items[site->thread].process;
}

/* The first of those with the highest peak, as everywhere. */
static uint32_t largest_process(const struct heap_history *history)
{
    uint32_t largest = 0;
    for (uint32_t i = 1; i < history->processes.count; i++)
        if (history->processes.items[i].peak_size > history->processes.items[largest].peak_size)
            largest = i;
    return largest;
}

/* Returns each thread's new index, or NO_INDEX. */
static uint32_t *select_threads(struct heap_history *history, const struct thread_filter *filter)
{
    uint32_t *threads = ALLOCATE(uint32_t, history->threads.count);
    struct heap_history kept = {.spans = history->spans};
    struct table processes = {0};
    for (size_t i = 0; i < history->threads.count; i++) {
        struct profile_thread thread = history->threads.items[i];
        threads[i] =
            thread_filter_selects(filter, &thread) ? (uint32_t)kept.threads.count : NO_INDEX;
        if (threads[i] == NO_INDEX)
            continue;
        uint32_t next = (uint32_t)kept.processes.count;
        uint32_t process = table_intern(&processes, thread.process, next);
        if (process == next)
            VECTOR_PUSH(&kept.processes, history->processes.items[thread.process]);
        thread.process = process;
        VECTOR_PUSH(&kept.threads, thread);
    }
    table_free(&processes);
    VECTOR_FREE(&history->processes);
    VECTOR_FREE(&history->threads);
    *history = kept;
    return threads;
}

static void keep_spans_of(struct heap_history *history, const uint32_t *sites)
{
    size_t count = 0;
    for (size_t i = 0; i < history->spans.count; i++) {
        struct heap_span span = history->spans.items[i];
        span.owner = sites[span.owner];
        if (span.owner != NO_INDEX)
            history->spans.items[count++] = span;
    }
    history->spans.count = count;
}

void heap_profile_select(struct heap_profile *profile, const struct thread_filter *filter)
{
    if (!thread_filter_is_set(filter) || profile->history.threads.count == 0)
        return;
    struct heap_history *history = &profile->history;
    uint32_t *threads = select_threads(history, filter);
    uint32_t *sites = ALLOCATE(uint32_t, profile->sites.count), count = 0;
    uint32_t largest = largest_process(history);
    bool *is_of_largest = ALLOCATE(bool, history->threads.count);
    for (size_t i = 0; i < history->threads.count; i++)
        is_of_largest[i] = history->threads.items[i].process == largest;
    for (size_t i = 0; i < profile->sites.count; i++) {
        struct heap_site site = profile->sites.items[i];
        site.thread = site.thread == NO_INDEX ? NO_INDEX : threads[site.thread];
        sites[i] = site.thread == NO_INDEX ? NO_INDEX : count;
        if (site.thread == NO_INDEX)
            continue;
        uint64_t *of = site.stats.of;
        of[HEAP_AT_PEAK_SIZE] = is_of_largest[site.thread] ? of[HEAP_AT_OWN_PEAK_SIZE] : 0;
        if (filter->threads.count)
            of[HEAP_PEAK_SIZE] = of[HEAP_THREAD_PEAK_SIZE];
        profile->sites.items[count++] = site;
    }
    profile->sites.count = count;
    keep_spans_of(history, sites);
    profile->peak_size = profile->process_count = profile->unfinished_count = 0;
    for (size_t i = 0; i < history->processes.count; i++) {
        const struct heap_process *process = &history->processes.items[i];
        profile->peak_size = MAXIMUM(profile->peak_size, process->peak_size);
        profile->process_count += !process->was_replaced;
        profile->unfinished_count += process->is_unfinished;
    }
    profile->process_count = MAXIMUM(profile->process_count, history->processes.count > 0);
    free(is_of_largest);
    free(sites);
    free(threads);
}

bool heap_has_timeline(const struct heap_profile *profile)
{
    return profile->history.processes.count && profile->fields & HEAP_BIT(HEAP_AT_PEAK_SIZE);
}

struct axis {
    struct size_timeline timeline;
    uint64_t origin, duration;
    uint32_t largest; /* the process whose peak has a point */
};

static struct axis make_axis(const struct heap_history *history)
{
    struct axis axis = {.origin = UINT64_MAX, .largest = largest_process(history)};
    const struct heap_process *processes = history->processes.items;
    for (size_t i = 0; i < history->processes.count; i++)
        axis.origin = MINIMUM(axis.origin, processes[i].start_time);
    for (size_t i = 0; i < history->processes.count; i++)
        axis.duration =
            MAXIMUM(axis.duration, processes[i].start_time - axis.origin + processes[i].duration);
    const struct heap_process *largest = &processes[axis.largest];
    uint64_t peak_time = largest->start_time - axis.origin + largest->peak_time;
    unsigned shift = timeline_shift(axis.duration);
    u64_vector *times = &axis.timeline.times;
    for (uint64_t point = 0; point <= axis.duration >> shift; point++) {
        VECTOR_PUSH(times, point << shift);
        if (point == peak_time >> shift) {
            axis.timeline.peak_point = times->count;
            VECTOR_PUSH(times, peak_time);
        }
    }
    VECTOR_PUSH(times, axis.duration);
    return axis;
}

/* Adds the points from `first` up to `end`. */
static void add_points(struct size_timeline *timeline, uint32_t site, uint64_t size, size_t first,
                       size_t end)
{
    if (size && first < end)
        VECTOR_PUSH(&timeline->spans,
                    (struct size_span){size, site, (uint16_t)first, (uint16_t)(end - 1)});
}

/* A point has each process's latest sample. The points at the peak and the end have exact sizes
 * instead, for the processes that they belong to. */
static void add_span(struct axis *axis, const struct heap_profile *profile, struct heap_span span)
{
    struct size_timeline *timeline = &axis->timeline;
    uint32_t index = process_of(profile, &profile->sites.items[span.owner]);
    const struct heap_process *process = &profile->history.processes.items[index];
    unsigned shift = timeline_shift(process->duration);
    uint64_t start = process->start_time - axis->origin;
    uint64_t from = ((span.from >> shift) + UINT64_C(1)) << shift;
    uint64_t to = MINIMUM(((span.to >> shift) + UINT64_C(1)) << shift, process->duration + 1ULL);
    size_t count = timeline->times.count - 1;
    size_t first = COUNT_BELOW(timeline->times.items, count, start + from);
    size_t end = COUNT_BELOW(timeline->times.items, count, start + to);
    if (index == axis->largest && first <= timeline->peak_point && timeline->peak_point < end) {
        add_points(timeline, span.owner, span.size, first, timeline->peak_point);
        first = timeline->peak_point + 1;
    }
    add_points(timeline, span.owner, span.size, first, end);
}

struct size_timeline heap_make_timeline(const struct heap_profile *profile)
{
    if (!heap_has_timeline(profile))
        return (struct size_timeline){0};
    const struct heap_history *history = &profile->history;
    struct axis axis = make_axis(history);
    struct size_timeline *timeline = &axis.timeline;
    for (size_t i = 0; i < history->spans.count; i++)
        add_span(&axis, profile, history->spans.items[i]);
    for (uint32_t i = 0; i < profile->sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[i];
        if (site->thread == NO_INDEX)
            continue;
        const struct heap_process *process = &history->processes.items[process_of(profile, site)];
        add_points(timeline, i, site->stats.of[HEAP_AT_PEAK_SIZE], timeline->peak_point,
                   timeline->peak_point + 1);
        if (process->start_time - axis.origin + process->duration == axis.duration)
            add_points(timeline, i, site->stats.of[HEAP_UNFREED_SIZE], timeline->times.count - 1,
                       timeline->times.count);
    }
    return axis.timeline;
}
