/* The life of an instrumented module: it joins the profile at start-up, again in each forked child,
 * and marks its end. */
#include "bus_error.h"
#include "inject.h"
#include "store/system.h"

struct early_count {
    uint64_t *counter, count;
};

/* Resolvers of ifuncs, and other modules' constructors, can run this module's code before any hook
 * does. Returns how many counters are not zero. */
static uint64_t find_early_counts(struct early_count *found)
{
    const struct descriptor *d = &hone_descriptor;
    uint64_t count = 0;
    for (uint64_t at = d->counters_offset; at < d->slot_size; at += sizeof(uint64_t)) {
        uint64_t *counter = runtime_at(RUNTIME_SLOT + (int64_t)at);
        if (*counter)
            found[count++] = (struct early_count){counter, *counter};
    }
    return count;
}

static void open_profile(void)
{
    const struct descriptor *d = &hone_descriptor;
    struct pool *pool = &state()->pool;
    pool->head[0] = (struct pool_piece){runtime_at(d->head), d->head_size};
    pool->identity_size = d->identity_size;
    pool->is_named = true;
    pool->is_library = state()->is_library;
    pool->slot = runtime_at(RUNTIME_SLOT);
    pool->slot_size = d->slot_size;

    /* There is room for every counter. Untouched pages cost nothing. */
    uint64_t room_size = (d->slot_size - d->counters_offset) / 8 * sizeof(struct early_count);
    long room = state()->ran_before_start ? system_map_zeros(NULL, room_size) : -1;
    struct early_count *early = (struct early_count *)room;
    uint64_t count = room > 0 ? find_early_counts(early) : 0;
    protect_slot();
    if (pool_open(pool))
        for (uint64_t i = 0; i < count; i++)
            *early[i].counter += early[i].count;
    if (room > 0)
        system_unmap(early, room_size);
}

/* Old kernels and some sandboxes refuse the advice. Emulators accept any advice and follow none. */
static bool ask_to_wipe_on_fork(void *page)
{
    enum { WIPE_ON_FORK = 18, NO_SUCH_ADVICE = 0x7fff };
    return SYSTEM_CALL(CALL_MADVISE, page, POOL_ALIGNMENT, NO_SUCH_ADVICE) != 0 &&
           SYSTEM_CALL(CALL_MADVISE, page, POOL_ALIGNMENT, WIPE_ON_FORK) == 0;
}

/* Where the kernel does not wipe the flags, they stay zero and every check compares process ids.
 * That takes a system call, so it is not done where a filter could forbid it. */
static void watch_for_forks(void)
{
    struct fork_flags *flags = fork_flags();
    state()->process_id = system_process_id();
    state()->kernel_wipes_flags = ask_to_wipe_on_fork(flags);
    if (state()->kernel_wipes_flags)
        flags->is_same_process = flags->skips_check = 1;
    else
        state()->is_confined = may_be_confined();
}

/* Imports can be wrapped only once the loader has relocated the module. */
static void start(char **initial_environment, char **environment, bool is_relocated)
{
    if (compare_and_swap(&state()->stage, NOT_STARTED, STARTING) != NOT_STARTED)
        return;
    read_process_facts(initial_environment, &state()->facts);
    if (name_profile(environment))
        open_profile();
    if (is_relocated)
        wrap_imports();
    watch_for_forks();
    __atomic_store_n(&state()->stage, STARTED, __ATOMIC_RELEASE);
}

void *hone_start_program(long *initial_stack)
{
    char **environment = (char **)(initial_stack + initial_stack[0] + 2);
    start(environment, environment, true);
    return runtime_at(hone_descriptor.entry);
}

void hone_on_init(int argc, char **argv, char **environment)
{
    state()->is_library = true;
    if (hone_descriptor.init_gets_arguments && argv)
        start(argv + argc + 1, environment, true);
    else
        start(NULL, NULL, true);
    if (hone_descriptor.init)
        ((void (*)(int, char **, char **))runtime_at(hone_descriptor.init))(argc, argv,
                                                                            environment);
}

/* False in a forked child that has run none of this module's code. */
static bool is_known_process(void)
{
    if (state()->kernel_wipes_flags)
        return fork_flags()->is_same_process;
    return state()->is_confined || state()->process_id == system_process_id();
}

void hone_on_fini(void)
{
    if (hone_descriptor.fini)
        ((void (*)(void))runtime_at(hone_descriptor.fini))();
    if (is_known_process())
        pool_finish(&state()->pool);
    if (state()->is_library)
        stop_protecting_slot();
}

/* True for one thread of each new process. */
static bool claim_new_process(void)
{
    /* In a new namespace a child may have its parent's id, so a wiped flag is proof enough. */
    if (state()->kernel_wipes_flags)
        return compare_and_swap(&fork_flags()->is_same_process, 0, 1) == 0;
    if (state()->is_confined)
        return false;
    uint64_t known = state()->process_id, self = system_process_id();
    return self != known && compare_and_swap(&state()->process_id, known, self) == known;
}

static void join_as_child(void)
{
    if (may_be_confined() || compare_and_swap(&state()->is_joining, 0, 1) != 0) {
        pool_share_with_parent(&state()->pool);
        return;
    }
    pool_fork_child(&state()->pool);
    __atomic_store_n(&state()->is_joining, 0, __ATOMIC_RELEASE);
}

void hone_notice_fork(void)
{
    if (__atomic_load_n(&state()->stage, __ATOMIC_ACQUIRE) != STARTED) {
        state()->ran_before_start = true;
        if (hone_descriptor.starts_on_first_call) {
            state()->is_library = true;
            start(NULL, NULL, false);
        }
        return;
    }
    if (state()->kernel_wipes_flags || state()->is_confined)
        __atomic_store_n(&fork_flags()->skips_check, 1, __ATOMIC_SEQ_CST);
    if (claim_new_process())
        join_as_child();
    if (state()->bus_handler_is_suspended &&
        compare_and_swap(&state()->bus_handler_is_suspended, 1, 0) == 1)
        resume_bus_handler();
}
