#include "lock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>

static struct {
    int held;
    sigset_t old_mask;
    int old_errno;
} guard;

static bool take_lock(bool waits)
{
    int old_errno = errno;
    sigset_t all, old_mask;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    sigprocmask(SIG_BLOCK, &all, &old_mask);
    while (__atomic_exchange_n(&guard.held, 1, __ATOMIC_ACQUIRE)) {
        if (!waits) {
            sigprocmask(SIG_SETMASK, &old_mask, NULL);
            return false;
        }
        sched_yield();
    }
    guard.old_mask = old_mask;
    guard.old_errno = old_errno;
    return true;
}

void lock(void)
{
    take_lock(true);
}

bool try_lock(void)
{
    return !__atomic_load_n(&guard.held, __ATOMIC_RELAXED) && take_lock(false);
}

void unlock(void)
{
    sigset_t old_mask = guard.old_mask;
    int old_errno = guard.old_errno;
    __atomic_store_n(&guard.held, 0, __ATOMIC_RELEASE);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    errno = old_errno;
}
