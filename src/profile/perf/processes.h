/* What each process of a recording had at each address, at each moment. */
#pragma once
#include "profile/perf/profile.h"

struct processes {
    struct perf_profile *profile; /* gets the modules and the warnings */
    const struct recording *recording;
    bool with_jit;

    VECTOR(struct process_change) changes;
    VECTOR(struct address_space) spaces;
    struct table slots_by_pid;
    u32_vector latest_spaces; /* by slot */
    struct table modules_by_identity;
    struct table dumps_in_spaces;
    bool warned_of_clock;
};

/* Takes a record of a mapping, a fork or an exec, in any order, and ignores others. */
void processes_note(struct processes *processes, const struct record *record);

/* Call it after the last record. */
void processes_finish(struct processes *processes);

/* NO_INDEX if the recording says nothing of the process. */
uint32_t processes_space(const struct processes *processes, uint32_t pid, uint64_t time);

struct code_place processes_locate(struct processes *processes, uint32_t space, uint64_t address,
                                   uint64_t time);

void processes_free(struct processes *processes);
