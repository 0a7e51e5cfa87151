/* The processes of a recording over time: their mappings, their JIT code and their threads' names.
 */
#pragma once
#include "profile/perf/profile.h"

struct processes {
    struct perf_profile *profile; /* gets the modules and the warnings */
    const struct recording *recording;

    VECTOR(struct process_change) changes;
    VECTOR(struct address_space) spaces;
    struct table slots_by_pid;
    u32_vector latest_spaces; /* by slot */
    struct table modules_by_identity;
    struct table dumps_in_spaces;
    struct table names_by_thread; /* from a space and a thread id to an index in `names` */
    const_string_vector names;
    bool warned_of_clock;
};

/* Takes the records of mappings, forks, execs and names, in any order. Ignores other records. */
void processes_note(struct processes *processes, const struct record *record);

/* Call it after the last record. */
void processes_finish(struct processes *processes);

/* The address space that the process had at that time. A process that the recording does not
 * describe gets an empty one. */
uint32_t processes_space(struct processes *processes, uint32_t pid, uint64_t time);

/* The last name that the thread had in that address space; "" if it is unknown. */
const char *processes_thread_name(const struct processes *processes, uint32_t space, uint32_t tid);

struct code_place processes_locate(struct processes *processes, uint32_t space, uint64_t address,
                                   uint64_t time);

void processes_free(struct processes *processes);
