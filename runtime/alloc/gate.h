/* Keeps every other thread out of mimalloc while one thread forks.
 *
 * mimalloc has no fork handlers. A child of a threaded program would inherit half-done updates, and
 * could wait forever for a thread that it does not have. So each thread marks its slot while it is
 * inside the allocator. A fork closes all slots, and waits until none is marked. The forking thread
 * supplies the memory barrier, so passing the gate takes no atomic instruction. */
#pragma once
#include "modules/attributes.h"

#include <stdbool.h>

struct slot {
    _Alignas(64) bool is_inside;
    bool is_open;
    struct slot *next, *next_free;
};

/* Never NULL. A thread that has no slot of its own points at one that is always closed. */
extern THREAD_LOCAL struct slot *own_slot;

/* The fast way in. If it fails, call gate_enter. */
static inline bool gate_try_enter(struct slot *slot)
{
    __atomic_store_n(&slot->is_inside, true, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&slot->is_open, __ATOMIC_RELAXED);
}

static inline void gate_leave_slot(struct slot *slot)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_store_n(&slot->is_inside, false, __ATOMIC_RELAXED);
}

enum passage { PASSAGE_BY_SLOT, PASSAGE_BY_LOCK };

/* Waits for a fork to end. It may change errno. */
enum passage gate_enter(void);
void gate_leave(enum passage passage);

/* `end_thread` is called inside the gate when a thread that has passed it ends. */
void gate_start(void (*end_thread)(void));

/* For a thread that will never enter: it stops writing to the slot that new threads share. */
void gate_stay_outside(void);
