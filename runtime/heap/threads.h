/* The threads of the process, and their names. */
#pragma once
#include "process.h"

struct thread {
    const struct recorded_process *process; /* the rest is valid if this is the current record */
    uint32_t index;                         /* in the table of threads */
    uint32_t serial;                        /* counts from 0 in the order of first allocations */
};

extern THREAD_LOCAL struct thread own_thread;

void thread_register(void);

/* Takes the process's lock at a thread's first call. */
static inline const struct thread *current_thread(void)
{
    if (UNLIKELY(own_thread.process != process->record))
        thread_register();
    return &own_thread;
}

/* Reads the calling thread's name, if that is safe, into THREAD_NAME_SIZE zeroed bytes. */
void thread_read_name(char *name);
