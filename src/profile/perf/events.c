#include "profile/perf/events.h"

#include "base/buffer.h"
#include "base/random.h"

void event_counters_read(struct event_counters *counters, const struct recording *recording,
                         struct sample *sample)
{
    /* An inherited event has one id, and a counter for each thread. */
    uint64_t thread = recording->events.items[sample->event].attributes.inherit ? sample->tid : 0;
    bool has_counters = false;
    counters->periods.count = 0;
    for (struct counter_value counter; sample_next_counter(recording, sample, &counter);) {
        uint32_t event = table_find(&recording->events_by_id, counter.id);
        if (event == NO_INDEX)
            continue;
        has_counters = true;
        u64_vector *last = &counters->last_values;
        uint32_t index =
            table_intern(&counters->counters, mix_bits(counter.id) + thread, (uint32_t)last->count);
        if (index == last->count)
            VECTOR_PUSH(last, 0);
        if (counter.value > last->items[index])
            VECTOR_PUSH(&counters->periods,
                        (struct event_period){event, counter.value - last->items[index]});
        last->items[index] = counter.value;
    }
    if (!has_counters)
        VECTOR_PUSH(&counters->periods, (struct event_period){sample->event, sample->period});
}

void event_counters_free(struct event_counters *counters)
{
    VECTOR_FREE(&counters->periods);
    VECTOR_FREE(&counters->last_values);
    table_free(&counters->counters);
}

bool records_every_branch(const struct perf_event_attr *event)
{
    /* `perf inject --itrace` names no kind of branch, and its records have them all. */
    uint64_t some_kinds = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
                          PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
                          PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL |
                          PERF_SAMPLE_BRANCH_ABORT_TX;
    uint64_t filter = event->branch_sample_type;
    return (event->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
           !(filter & PERF_SAMPLE_BRANCH_CALL_STACK) &&
           ((filter & PERF_SAMPLE_BRANCH_ANY) || !(filter & some_kinds));
}

/* On a processor with two kinds of core, perf opens an event once for each kind, and names them
 * "cpu_atom/cycles/u" and "cpu_core/cycles/u". Returns the name after the core's, or NULL. */
static const char *after_core_name(const char *name)
{
    static const char *const prefixes[] = {"cpu_", "armv8_", "armv9_", "apple_"};
    const char *slash = strchr(name, '/');
    for (size_t i = 0; slash && i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return slash + 1;
    return NULL;
}

/* "cycles" also selects "cycles:u" and "cpu_core/cycles/". */
static bool has_base_name(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    const char *rest = after_core_name(name);
    return (strncmp(name, wanted, length) == 0 && strchr(":/", name[length])) ||
           (rest && strncmp(rest, wanted, length) == 0 && strchr(":/,", rest[length]));
}

/* Sets each event's `summed_with`. */
static void join_core_kinds(struct perf_profile *profile)
{
    struct table first_by_name = {0};
    const char *wanted = profile->options.event;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        struct perf_event_total *event = &profile->events.items[i];
        const char *rest = after_core_name(event->name);
        bool stands_alone =
            !rest || event->samples == 0 || (wanted && strcmp(event->name, wanted) == 0);
        event->summed_with =
            stands_alone ? i : table_intern(&first_by_name, hash_bytes(rest, strlen(rest)), i);
    }
    table_free(&first_by_name);
}

/* The event with the highest rank is chosen, and one of rank 0 never is. */
static int rank_of(const struct perf_options *options, const struct recorded_event *event)
{
    if (options->event)
        return strcmp(event->name, options->event) == 0
                   ? 2
                   : has_base_name(event->name, options->event);
    return options->with_branches && records_every_branch(&event->attributes) ? 2 : 1;
}

/* The names of the events that are summed with `event` or, if `others`, of the rest. */
static const char *join_names(struct perf_profile *profile, uint32_t event, bool others,
                              const char *separator)
{
    struct buffer names = {0};
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct perf_event_total *listed = &profile->events.items[i];
        if (listed->samples > 0 && (listed->summed_with == event) != others)
            buffer_printf(&names, "%s%s", names.size ? separator : "", listed->name);
    }
    const char *joined =
        names.size ? arena_string(&profile->arena, (const char *)names.data, names.size) : "";
    buffer_free(&names);
    return joined;
}

static bool fail_without_event(struct perf_profile *profile, const struct recording *recording,
                               struct error *err)
{
    if (*profile->other_events)
        return FAIL(err, profile->path, "name one of those with --event",
                    "it has no samples of '%s', only of %s", profile->options.event,
                    profile->other_events);
    if (recording->cut_short || recording->damaged_path)
        return FAIL(err, profile->path, "record again, and let perf finish",
                    "it is cut short or damaged before its first sample");
    return FAIL(err, profile->path, "record a longer run, or sample more often with -F",
                "it has no samples");
}

bool choose_event(struct perf_profile *profile, const struct recording *recording,
                  struct error *err)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct recorded_event *recorded = &recording->events.items[i];
        const struct perf_event_attr *attributes = &recorded->attributes;
        struct perf_event_total *event = &profile->events.items[i];
        event->name = arena_string(&profile->arena, recorded->name, strlen(recorded->name));
        event->counts_time = attributes->type == PERF_TYPE_SOFTWARE &&
                             (attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
                              attributes->config == PERF_COUNT_SW_TASK_CLOCK);
    }
    join_core_kinds(profile);

    int best = 0;
    profile->event = NO_INDEX;
    for (size_t i = 0; i < profile->events.count; i++) {
        int rank = rank_of(&profile->options, &recording->events.items[i]);
        if (profile->events.items[i].samples > 0 && rank > best) {
            best = rank;
            profile->event = profile->events.items[i].summed_with;
        }
    }
    profile->event_name = join_names(profile, profile->event, false, " + ");
    profile->other_events = join_names(profile, profile->event, true, ", ");
    return profile->event != NO_INDEX || fail_without_event(profile, recording, err);
}
