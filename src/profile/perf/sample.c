#include "profile/perf/sample.h"

#include <time.h>

/* PERF_SAMPLE_BRANCH_COUNTERS, which headers before Linux 6.8 lack. */
enum { BRANCH_COUNTERS = 1 << 19 };

/* The size of the one-word fields that are in both `fields` and `mask`. */
static size_t words(uint64_t fields, uint64_t mask)
{
    return 8 * (size_t)__builtin_popcountll(fields & mask);
}

static uint32_t event_with_id_at(const struct recording *recording, struct cursor body, size_t at)
{
    cursor_seek(&body, at);
    uint32_t event = table_find(&recording->events_by_id, cursor_u64(&body));
    return event == NO_INDEX ? 0 : event;
}

/* perf puts the id at the same offset for every event of a recording. */
static uint32_t event_of_sample(const struct recording *recording, struct cursor body)
{
    uint64_t fields = recording->events.items[0].attributes.sample_type;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        return event_with_id_at(recording, body, 0);
    uint64_t before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    return fields & PERF_SAMPLE_ID ? event_with_id_at(recording, body, words(fields, before_id))
                                   : 0;
}

static bool has_times(const struct recording *recording)
{
    const struct perf_event_attr *first = &recording->events.items[0].attributes;
    return first->sample_id_all && (first->sample_type & PERF_SAMPLE_TIME);
}

static const uint64_t RUN_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

/* A group has its run times once, before the values. A single counter has them after its value. */
static struct cursor read_counters(struct cursor *in, uint64_t format)
{
    size_t size = 8 + words(format, PERF_FORMAT_ID | PERF_FORMAT_LOST);
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_slice(in, size + words(format, RUN_TIMES));
    uint64_t count = cursor_u64(in);
    cursor_bytes(in, words(format, RUN_TIMES));
    return cursor_slice(in, multiply_saturating(count, size));
}

bool sample_next_counter(const struct recording *recording, struct sample *sample,
                         struct counter_value *counter)
{
    uint64_t format = recording->events.items[sample->event].attributes.read_format;
    struct cursor *in = &sample->counters;
    if (!cursor_left(in) || !(format & PERF_FORMAT_ID))
        return false;
    counter->value = cursor_u64(in);
    cursor_bytes(in, format & PERF_FORMAT_GROUP ? 0 : words(format, RUN_TIMES));
    counter->id = cursor_u64(in);
    cursor_bytes(in, words(format, PERF_FORMAT_LOST));
    return !in->failed;
}

static struct cursor read_branches(struct cursor *in, uint64_t filter)
{
    uint64_t count = cursor_u64(in);
    cursor_bytes(in, words(filter, PERF_SAMPLE_BRANCH_HW_INDEX));
    struct cursor branches =
        cursor_slice(in, multiply_saturating(count, sizeof(struct perf_branch_entry)));
    cursor_bytes(in, multiply_saturating(count, words(filter, BRANCH_COUNTERS)));
    return branches;
}

static void read_user_state(struct cursor *in, const struct perf_event_attr *event,
                            struct sample *sample)
{
    uint64_t abi =
        event->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(in) : PERF_SAMPLE_REGS_ABI_NONE;
    struct cursor registers = cursor_slice(
        in, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : words(event->sample_regs_user, UINT64_MAX));
    if (!(event->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    /* The kernel reserves the requested size, and then says how much of it holds the stack. */
    struct cursor stack = cursor_slice(in, cursor_u64(in));
    uint64_t filled = stack.size ? cursor_u64(in) : 0;
    stack.size = MINIMUM(stack.size, filled);
    if (abi == PERF_SAMPLE_REGS_ABI_64) {
        sample->registers = registers;
        sample->stack = stack;
    }
}

bool sample_read(const struct recording *recording, const struct record *record,
                 struct sample *sample)
{
    struct cursor in = record->body;
    *sample = (struct sample){.event = event_of_sample(recording, in)};
    sample->in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    const struct perf_event_attr *event = &recording->events.items[sample->event].attributes;
    uint64_t fields = event->sample_type;

    cursor_bytes(&in, words(fields, PERF_SAMPLE_IDENTIFIER));
    sample->address = fields & PERF_SAMPLE_IP ? cursor_u64(&in) : 0;
    sample->pid = fields & PERF_SAMPLE_TID ? cursor_u32(&in) : 0;
    sample->tid = fields & PERF_SAMPLE_TID ? cursor_u32(&in) : 0;
    sample->time = fields & PERF_SAMPLE_TIME ? cursor_u64(&in) : UINT64_MAX;
    if (!has_times(recording))
        sample->time = record->ordinal;
    cursor_bytes(&in, words(fields, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                        PERF_SAMPLE_CPU));
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&in) : event->sample_period;
    if (fields & PERF_SAMPLE_READ)
        sample->counters = read_counters(&in, event->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = cursor_slice(&in, multiply_saturating(cursor_u64(&in), 8));
    if (fields & PERF_SAMPLE_RAW)
        cursor_bytes(&in, cursor_u32(&in));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = read_branches(&in, event->branch_sample_type);
    read_user_state(&in, event, sample);
    return !in.failed;
}

uint64_t record_time(const struct recording *recording, const struct record *record)
{
    if (!has_times(recording))
        return record->ordinal;
    struct cursor in = record->body;
    uint64_t fields = recording->events.items[0].attributes.sample_type;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        fields = recording->events.items[event_with_id_at(recording, in, in.size - 8)]
                     .attributes.sample_type;
    uint64_t from_time_on = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    cursor_seek(&in, in.size - words(fields, from_time_on));
    return fields & PERF_SAMPLE_TIME ? cursor_u64(&in) : 0;
}

bool recording_is_monotonic(const struct recording *recording)
{
    const struct perf_event_attr *first = &recording->events.items[0].attributes;
    return has_times(recording) && first->use_clockid && first->clockid == CLOCK_MONOTONIC;
}
