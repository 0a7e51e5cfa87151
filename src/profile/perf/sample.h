/* The fields of a recording's samples. Which fields are present depends on the event. */
#pragma once
#include "profile/perf/recording.h"

struct sample {
    uint32_t event, pid, tid;
    uint64_t address, period;
    uint64_t time; /* the record's ordinal if the recording has no timestamps */
    bool in_kernel;
    struct cursor counters; /* PERF_SAMPLE_READ's values, for sample_next_counter */
    struct cursor chain;    /* addresses from the leaf on, with PERF_CONTEXT_* markers among them */
    struct cursor branches; /* struct perf_branch_entry, newest first */
    /* From --call-graph dwarf. Both are empty unless the thread runs 64-bit user code. */
    struct cursor registers; /* one word for each bit of the event's sample_regs_user */
    struct cursor stack;     /* a copy of the memory from the user stack pointer up */
};

/* False if the record is malformed. */
bool sample_read(const struct recording *recording, const struct record *record,
                 struct sample *sample);

/* The running total of one event of a group. */
struct counter_value {
    uint64_t value, id;
};

/* Takes the next value from `sample->counters`. False at the end. */
bool sample_next_counter(const struct recording *recording, struct sample *sample,
                         struct counter_value *counter);

/* The time of a record that is not a sample, on the clock of the samples. */
uint64_t record_time(const struct recording *recording, const struct record *record);

/* Whether the timestamps are CLOCK_MONOTONIC's, as a jitdump's are. */
bool recording_is_monotonic(const struct recording *recording);
