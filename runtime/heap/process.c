#include "process.h"

#include "accesses.h"
#include "call_sites.h"
#include "file.h"
#include "stacks.h"
#include "store/memory.h"
#include "store/store.h"
#include "tables.h"
#include "threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEFAULT_DEPTH = 64 };

struct process *process;
unsigned depth_limit = DEFAULT_DEPTH;

static bool is_set_up;
static uint32_t lasting_losses;

void process_note_loss(uint32_t losses)
{
    if (process && process->record && (process->record->losses & losses) != losses)
        __atomic_fetch_or(&process->record->losses, losses, __ATOMIC_RELAXED);
}

void process_note_lasting_loss(uint32_t losses)
{
    lasting_losses |= losses;
    process_note_loss(losses);
}

static uint64_t milliseconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Reading the cycle counter is cheaper than clock_gettime, which stalls the processor. */
static bool clock_may_have_moved(void)
{
#if defined(__x86_64__)
    enum { IDLE_CYCLES = 65536 };
    static THREAD_LOCAL uint64_t asked_at;
    uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - asked_at < IDLE_CYCLES)
        return false;
    asked_at = cycles;
#endif
    return true;
}

uint32_t process_time(void)
{
    uint32_t known = __atomic_load_n(&process->time, __ATOMIC_RELAXED);
    if (!clock_may_have_moved())
        return known;
    uint32_t now = (uint32_t)(milliseconds(CLOCK_MONOTONIC) - process->start_time);
    while (now > known)
        if (__atomic_compare_exchange_n(&process->time, &known, now, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            __atomic_store_n(&process->record->latest_time, known = now, __ATOMIC_RELAXED);
    return known;
}

static bool start_record(void)
{
    if (!file_join() || !tables_start())
        return false;
    process->start_time = milliseconds(CLOCK_MONOTONIC);
    process->record->start_time = milliseconds(CLOCK_REALTIME);
    process->record->id = system_process_id();
    process->record->losses |= lasting_losses;
    thread_read_name(process->record->name);
    store_slot_start(&process->record->life);
    return true;
}

static void after_fork_in_child(void)
{
    /* For kernels and emulators without MADV_WIPEONFORK. */
    if (process->state != PROCESS_NEW || process->lock.held)
        system_map_zeros(process, sizeof *process);
    SYSTEM_CALL(CALL_MADVISE, process, sizeof *process, MADV_WIPEONFORK);
    accesses_leave_parent();
}

/* Runs at the first allocation, or in the library's constructor: before there are threads. */
static void set_up(void)
{
    const char *depth = secure_getenv("HONE_HEAP_DEPTH");
    unsigned long frames = depth ? strtoul(depth, NULL, 10) : 0;
    if (frames)
        depth_limit = frames < RAW_HEAP_DEPTH_LIMIT ? (unsigned)frames : RAW_HEAP_DEPTH_LIMIT;
    file_choose_name();
    stacks_start();
    calls_start();
    process = take_pages(sizeof *process);
    if (process) {
        SYSTEM_CALL(CALL_MADVISE, process, sizeof *process, MADV_WIPEONFORK);
        pthread_atfork(NULL, NULL, after_fork_in_child);
    } else if (file_join()) {
        file_add_unrecorded_process(-ERROR_NO_MEMORY);
    }
}

bool process_has_started(void)
{
    return process ? __atomic_load_n(&process->state, __ATOMIC_ACQUIRE) != PROCESS_NEW : is_set_up;
}

void process_start(void)
{
    if (!is_set_up && environ) { /* libc sets environ before any constructor runs */
        is_set_up = true;
        set_up();
    }
    if (!process)
        return;
    spin_lock(&process->lock);
    if (process->state == PROCESS_NEW) {
        accesses_leave_parent();
        enum process_state state = start_record() ? PROCESS_RECORDING : PROCESS_UNRECORDED;
        __atomic_store_n(&process->state, state, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}

void process_finish(void)
{
    if (process_is_recording()) {
        process_time();
        store_slot_finish(&process->record->life);
    }
}
