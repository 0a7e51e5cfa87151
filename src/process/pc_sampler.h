/* Finds which files a command spends its CPU time in, without perf_event_open or any privilege.
 *
 * About once a millisecond, it stops each descendant thread that is running, reads its program
 * counter from /proc/ID/syscall, looks that up in /proc/ID/maps, and lets the thread go on. It is
 * attached with ptrace only for that moment, so it need not follow forks or pass on signals. */
#pragma once
#include "process/descendants.h"

enum code_kind {
    CODE_FILE,
    CODE_DELETED, /* in a file that was deleted while it ran */
    CODE_JIT,     /* in memory that no file backs */
    CODE_KERNEL,
    CODE_HIDDEN, /* in a process that this user may not inspect */
};

struct time_share {
    enum code_kind kind;
    char *name; /* the file; for CODE_HIDDEN the process's name; otherwise "" */
    double seconds;
    u64_vector offsets;     /* in the file, of each sample */
    double process_seconds; /* of the processes whose program it is, in whatever code they ran */
};

struct busy_process {
    pid_t id;
    double cpu_seconds;
    u32_vector threads; /* those that are running or ready to run */
};
typedef VECTOR(struct busy_process) busy_vector;

/* A zeroed sampler is ready. It can serve several runs. */
struct pc_sampler {
    /* Where ptrace is unavailable, whether to stop processes with SIGSTOP, which their parents can
     * see. */
    bool may_send_signals;
    bool weighs_programs; /* fills `process_seconds` */
    size_t sample_count;
    double user_seconds, system_seconds; /* which the caller adds to after each run */
    uint64_t page_faults;                /* likewise */

    VECTOR(struct time_share) shares;
    struct descendants descendants;
    VECTOR(struct stopping_thread {
        pid_t id;
        double weight;
    })
    stopping;
    busy_vector busy; /* at the last tick */
    /* Decaying sums of the time that threads were ready to run, and of the CPU time that they got.
     */
    double ready_seconds, granted_seconds;
    bool has_ptrace;
    double last_tick, next_tick;
};

/* Call it once the command, which is the caller's child, has started. */
void pc_sampler_start(struct pc_sampler *sampler, pid_t command);

/* Takes samples if they are due. Returns the seconds until the next ones are. */
double pc_sampler_tick(struct pc_sampler *sampler);

/* Pass it every result of waitpid(-1, &status, __WALL). */
void pc_sampler_handle(struct pc_sampler *sampler, pid_t id, int status);

/* Scales `shares` to the user time, adds the kernel's share, and puts the largest first. */
void pc_sampler_finish(struct pc_sampler *sampler);

void pc_sampler_free(struct pc_sampler *sampler);
