/* A lock for a few instructions' work. It starts as zero, and costs no atomic operation until the
 * process has made a thread. */
#pragma once
#include <sched.h>
#include <stdbool.h>
#include <sys/single_threaded.h>
#include <time.h>

#include "store/system.h"

struct spin {
    int held;
};

static inline void spin_lock(struct spin *lock)
{
    enum { BUSY_ATTEMPTS = 100, YIELDING_ATTEMPTS = 200 };
    if (__libc_single_threaded)
        return;
    for (unsigned attempts = 0; __atomic_load_n(&lock->held, __ATOMIC_RELAXED) ||
                                __atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE);) {
        /* Sleeping lets a holder of lower priority run. */
        if (++attempts > YIELDING_ATTEMPTS)
            SYSTEM_CALL(CALL_NANOSLEEP, &(struct timespec){.tv_nsec = 50000});
        else if (attempts > BUSY_ATTEMPTS)
            sched_yield();
    }
}

static inline void spin_unlock(struct spin *lock)
{
    __atomic_store_n(&lock->held, 0, __ATOMIC_RELEASE);
}
