/* perf.data, in its file and its pipe form: the events that were recorded, and the records. */
#pragma once
#include "base/cursor.h"
#include "base/file.h"
#include "base/table.h"
#include "dwarf/symbolizer.h"

#include <linux/perf_event.h>

struct recorded_event {
    struct perf_event_attr attributes;
    char *name;
};

struct recorded_build_id {
    char *path;
    struct build_id id;
};

struct recording {
    const struct file *file;
    /* A pipe has these among its records, so they are complete after the first walk. */
    VECTOR(struct recorded_event) events;
    struct table events_by_id;
    VECTOR(struct recorded_build_id) build_ids;

    struct cursor records;
    bool is_pipe, walked;
    bool cut_short;
    size_t damage_offset; /* where a walk had to stop; 0 if it reached the end */
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body; /* lasts only as long as the visit */
    uint64_t ordinal;
};

struct sample {
    uint32_t event, pid;
    uint64_t address, time, period;
    bool in_kernel;
    struct cursor chain;    /* addresses from the leaf on, with PERF_CONTEXT_* among them */
    struct cursor branches; /* struct perf_branch_entry, newest first */
};

bool is_recording(const uint8_t *data, size_t size);

/* Close it either way. */
bool recording_open(struct recording *recording, const struct file *file, struct error *err);
void recording_close(struct recording *recording);

/* Visits the kernel's records in the file's order, which is not that of time. Compressed ones are
 * unpacked on the way. */
typedef void record_visitor(void *context, const struct record *record);
void recording_walk(struct recording *recording, record_visitor *visit, void *context);

/* False if the record is malformed. A recording without times gets ordinals in their place. */
bool recording_sample(const struct recording *recording, const struct record *record,
                      struct sample *sample);
/* The time of a record that is not a sample. */
uint64_t recording_time(const struct recording *recording, const struct record *record);

/* Whether the times can be compared with a jitdump's. */
bool recording_is_monotonic(const struct recording *recording);
