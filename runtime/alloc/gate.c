#include "gate.h"

#include "store/system.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <time.h>

/* No wait lasts longer. A thread may be suspended inside the allocator by a signal handler, or wait
 * at the gate with a lock that a later fork handler needs. */
enum { PATIENCE_SECONDS = 5 };
enum { POLL_NANOSECONDS = 20000, DRAIN_NANOSECONDS = 2000000, SLOT_PAGE_SIZE = 4096 };

/* glibc's lock on the list of streams. It is recursive. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

static struct slot shared_closed_slot;
static THREAD_LOCAL struct slot private_closed_slot;
THREAD_LOCAL struct slot *own_slot = &shared_closed_slot;
static THREAD_LOCAL bool is_ending, is_forking;

/* Slots are never unmapped, because a thread can take one too late to give it back. */
static struct {
    pthread_mutex_t lock; /* guards the lists, and is held during a fork */
    struct slot *all, *free;
    pthread_key_t key;
    bool has_key;
    void (*end_thread)(void);
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct timespec deadline(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    time.tv_sec += PATIENCE_SECONDS;
    return time;
}

static bool take_lock(void)
{
    if (pthread_mutex_trylock(&gate.lock) == 0)
        return true;
    struct timespec end = deadline();
    return pthread_mutex_clocklock(&gate.lock, CLOCK_MONOTONIC, &end) == 0;
}

static bool has_slot(void)
{
    return own_slot != &shared_closed_slot && own_slot != &private_closed_slot;
}

static void free_slot(struct slot *slot)
{
    slot->is_open = slot->is_inside = false;
    slot->next_free = gate.free;
    gate.free = slot;
}

static void take_slot(void)
{
    long page = gate.free ? -1 : system_map_zeros(NULL, SLOT_PAGE_SIZE);
    for (size_t i = 0; page > 0 && i < SLOT_PAGE_SIZE / sizeof(struct slot); i++) {
        struct slot *slot = (struct slot *)page + i;
        slot->next = gate.all;
        gate.all = slot;
        free_slot(slot);
    }
    if (gate.free) {
        own_slot = gate.free;
        gate.free = own_slot->next_free;
    }
}

/* A thread without a slot holds the lock instead. */
enum passage gate_enter(void)
{
    if (gate_try_enter(own_slot) || is_forking)
        return PASSAGE_BY_SLOT;
    gate_leave_slot(own_slot);
    if (!take_lock())
        return PASSAGE_BY_SLOT;
    bool had_slot = has_slot();
    if (!had_slot && !is_ending && gate.has_key)
        take_slot();
    if (!has_slot())
        return PASSAGE_BY_LOCK;
    own_slot->is_open = own_slot->is_inside = true;
    pthread_mutex_unlock(&gate.lock);
    if (!had_slot)
        pthread_setspecific(gate.key, &gate);
    return PASSAGE_BY_SLOT;
}

static void leave(enum passage passage)
{
    if (passage == PASSAGE_BY_LOCK)
        pthread_mutex_unlock(&gate.lock);
    else
        gate_leave_slot(own_slot);
}

void gate_leave(enum passage passage)
{
    leave(passage);
    /* Another key's destructor has used the allocator, so the thread must be ended once more. */
    if (is_ending && !pthread_getspecific(gate.key))
        pthread_setspecific(gate.key, &gate);
}

void gate_stay_outside(void)
{
    own_slot = &private_closed_slot;
}

static void on_thread_end(void *unused)
{
    (void)unused;
    is_ending = true;
    enum passage passage = gate_enter();
    gate.end_thread();
    leave(passage);
    if (has_slot() && take_lock()) {
        free_slot(own_slot);
        gate_stay_outside();
        pthread_mutex_unlock(&gate.lock);
    }
}

static void sleep_briefly(long nanoseconds)
{
    SYSTEM_CALL(SYS_nanosleep, &(struct timespec){.tv_nsec = nanoseconds});
}

/* Orders the loads and stores of every thread. Where the kernel cannot, a pause lets their stores
 * arrive. */
static void fence_all_threads(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (SYSTEM_CALL(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
        sleep_briefly(DRAIN_NANOSECONDS);
}

static bool has_passed(struct timespec time)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec > time.tv_sec;
}

/* fork takes the list of streams next, and a thread that holds it may be about to allocate. So that
 * lock comes first here, as it does before the locks of glibc's own allocator. */
static void before_fork(void)
{
    if (__libc_single_threaded)
        return;
    SYSTEM_CALL(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    _IO_list_lock();
    if (!(is_forking = take_lock())) {
        _IO_list_unlock();
        return;
    }
    for (struct slot *slot = gate.all; slot; slot = slot->next)
        __atomic_store_n(&slot->is_open, false, __ATOMIC_RELAXED);
    fence_all_threads();
    struct timespec end = deadline();
    for (const struct slot *slot = gate.all; slot; slot = slot->next)
        while (slot != own_slot && __atomic_load_n(&slot->is_inside, __ATOMIC_RELAXED) &&
               !has_passed(end))
            sleep_briefly(POLL_NANOSECONDS);
    fence_all_threads();
}

static void after_fork_in_parent(void)
{
    if (!is_forking)
        return;
    is_forking = false;
    pthread_mutex_unlock(&gate.lock);
    _IO_list_unlock();
}

static void after_fork_in_child(void)
{
    if (__libc_single_threaded)
        return;
    is_forking = false;
    _IO_list_resetlock();
    gate.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    gate.free = NULL;
    for (struct slot *slot = gate.all; slot; slot = slot->next)
        if (slot != own_slot)
            free_slot(slot);
}

/* Being first matters twice. The first fork handler is the last to run before a fork, and the first
 * key's destructor runs before mimalloc's, which would not pass the gate. */
void gate_start(void (*end_thread)(void))
{
    gate.end_thread = end_thread;
    gate.has_key = pthread_key_create(&gate.key, on_thread_end) == 0;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
