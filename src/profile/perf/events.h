/* Which events a sample counts for, and which of a recording's events a profile sums. */
#pragma once
#include "profile/perf/profile.h"
#include "profile/perf/sample.h"

struct event_period {
    uint32_t event;
    uint64_t period;
};

/* A zeroed one is ready for the first sample of a walk. */
struct event_counters {
    VECTOR(struct event_period) periods; /* of the last sample */
    struct table counters;
    u64_vector last_values;
};

/* Sets `counters->periods`. A plain sample counts for its own event. A sample of a group leader
 * ({a,b}:S) counts for each member whose counter has advanced since the last sample. */
void event_counters_read(struct event_counters *counters, const struct recording *recording,
                         struct sample *sample);
void event_counters_free(struct event_counters *counters);

/* Names the profile's events, whose samples have been counted, and sets `profile->event`. */
bool choose_event(struct perf_profile *profile, const struct recording *recording,
                  struct error *err);

/* Whether the event's branch records hold every taken branch, so that the code between two of them
 * ran straight through. */
bool records_every_branch(const struct perf_event_attr *event);
