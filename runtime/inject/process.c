/* The life of an instrumented module: it joins the profile at start-up, again in each forked child,
 * and marks its end. This may run before the C library does, and never calls it. */
#include "inject.h"
#include "store/pool.h"
#include "store/system.h"

enum {
    ENVIRONMENT_LIMIT = 4 << 20,
    WIPE_ON_FORK = 18,
    NO_SUCH_ADVICE = 0x7fff,
    SMALLEST_PAGE = 4096
};

struct state {
    struct pool pool;
    uint64_t started;
    uint64_t process_id;
    bool kernel_wipes_flag;
};
_Static_assert(sizeof(struct state) <= RUNTIME_FORK_FLAG - RUNTIME_STATE, "it has one page");

static struct state *state(void)
{
    return runtime_at(RUNTIME_STATE);
}

static void take_value(const char *entry, const char *prefix, const char **value)
{
    while (*prefix && *entry == *prefix) {
        entry++;
        prefix++;
    }
    if (!*prefix && !*value)
        *value = entry;
}

static void take_variable(const char *entry, struct store_pattern *pattern)
{
    take_value(entry, "HONE_PROFILE=", &pattern->text);
    take_value(entry, "TMPDIR=", &pattern->tmpdir);
}

/* `room` is zeroed, and its last byte stays so. */
static void read_initial_environment(char *room, struct store_pattern *pattern)
{
    int fd = system_open("/proc/self/environ", 0);
    if (fd < 0)
        return;
    long size = 0;
    for (long got;
         (got = SYSTEM_CALL(CALL_PREAD, fd, room + size, ENVIRONMENT_LIMIT - 1 - size, size)) > 0;)
        size += got;
    system_close(fd);
    for (long at = 0; at < size; at++)
        if (at == 0 || room[at - 1] == '\0')
            take_variable(room + at, pattern);
}

/* Whoever starts a set-id program must not choose where it writes. */
static bool trusts_environment(void)
{
    return SYSTEM_CALL(CALL_GETUID) == SYSTEM_CALL(CALL_GETEUID) &&
           SYSTEM_CALL(CALL_GETGID) == SYSTEM_CALL(CALL_GETEGID);
}

static bool name_profile(char **environment)
{
    const struct descriptor *d = &hone_descriptor;
    struct store_pattern pattern = {
        .fallback = runtime_at(d->pattern),
        .has_escapes = true,
        .build_id = runtime_at(d->build_id),
        .build_id_size = d->build_id_size,
        .signature = d->signature,
    };
    long room = -1;
    if (trusts_environment()) {
        if (!environment)
            room = system_map_zeros(NULL, ENVIRONMENT_LIMIT);
        if (room > 0)
            read_initial_environment((char *)room, &pattern);
        for (; environment && *environment; environment++)
            take_variable(*environment, &pattern);
    }
    bool named = store_set_pattern(&state()->pool.store, &pattern);
    if (room > 0)
        system_unmap((void *)room, ENVIRONMENT_LIMIT);
    return named;
}

struct early_count {
    uint64_t *counter, count;
};

/* Resolvers of ifuncs, and other modules' constructors, can run this module's code before any hook
 * does. Only the pages that they touched are read. Returns how many counters are not zero. */
static uint64_t find_early_counts(struct early_count *found)
{
    const struct descriptor *d = &hone_descriptor;
    uint8_t *slot = runtime_at(RUNTIME_SLOT), *is_resident = (uint8_t *)state()->pool.store.other;
    uint64_t page = SMALLEST_PAGE, count = 0;
    while (page < POOL_ALIGNMENT && SYSTEM_CALL(CALL_MINCORE, slot - page, 1, is_resident) != 0)
        page *= 2;
    uint64_t batch = page * sizeof state()->pool.store.other;
    for (uint64_t start = d->counters_offset & -page; start < d->slot_size; start += batch) {
        uint64_t size = d->slot_size - start < batch ? d->slot_size - start : batch;
        if (SYSTEM_CALL(CALL_MINCORE, slot + start, size, is_resident) != 0)
            break;
        for (uint64_t i = 0; i * page < size; i++) {
            for (uint64_t at = start + i * page;
                 (is_resident[i] & 1) && at < start + (i + 1) * page; at += 8) {
                uint64_t *counter = (uint64_t *)(slot + at);
                if (at < d->counters_offset || at >= d->slot_size || *counter == 0)
                    continue;
                if (found)
                    found[count] = (struct early_count){counter, *counter};
                count++;
            }
        }
    }
    return count;
}

static void open_profile(void)
{
    const struct descriptor *d = &hone_descriptor;
    struct pool *pool = &state()->pool;
    pool->head[0] = (struct pool_piece){runtime_at(d->head), d->head_size};
    pool->identity_size = d->identity_size;
    pool->slot = runtime_at(RUNTIME_SLOT);
    pool->slot_size = d->slot_size;

    /* Room for every counter, as a thread could be adding more; untouched pages cost nothing. */
    uint64_t room_size = (d->slot_size - d->counters_offset) / 8 * sizeof(struct early_count);
    long room = find_early_counts(NULL) ? system_map_zeros(NULL, room_size) : -1;
    struct early_count *early = (struct early_count *)room;
    uint64_t count = room > 0 ? find_early_counts(early) : 0;
    if (pool_open(pool))
        for (uint64_t i = 0; i < count; i++)
            *early[i].counter += early[i].count;
    if (room > 0)
        system_unmap(early, room_size);
}

/* The flag stays zero where the kernel would not wipe it, so that every check asks for the process
 * id. That is so under emulators, which accept any advice and follow none. */
static void watch_for_forks(void)
{
    uint32_t *flag = runtime_at(RUNTIME_FORK_FLAG);
    state()->process_id = system_process_id();
    if (SYSTEM_CALL(CALL_MADVISE, flag, POOL_ALIGNMENT, NO_SUCH_ADVICE) == 0)
        return;
    SYSTEM_CALL(CALL_MADVISE, flag, POOL_ALIGNMENT, WIPE_ON_FORK);
    *flag = 1;
    state()->kernel_wipes_flag = true;
}

static void start(char **environment)
{
    if (compare_and_swap(&state()->started, 0, 1) != 0)
        return;
    if (name_profile(environment))
        open_profile();
    watch_for_forks();
}

void *hone_start_program(long *initial_stack)
{
    start((char **)(initial_stack + initial_stack[0] + 2));
    return runtime_at(hone_descriptor.entry);
}

void hone_on_init(int argc, char **argv, char **environment)
{
    start(hone_descriptor.init_gets_environment ? environment : NULL);
    if (hone_descriptor.init)
        ((void (*)(int, char **, char **))runtime_at(hone_descriptor.init))(argc, argv,
                                                                            environment);
}

void hone_on_fini(void)
{
    if (hone_descriptor.fini)
        ((void (*)(void))runtime_at(hone_descriptor.fini))();
    pool_finish(&state()->pool);
}

void hone_notice_fork(void)
{
    uint64_t parent = state()->process_id, self = system_process_id();
    if (parent == 0)
        return;
    /* In a new namespace a child may have its parent's id, so a wiped flag is proof enough. */
    uint64_t *flag = runtime_at(RUNTIME_FORK_FLAG);
    bool is_first =
        state()->kernel_wipes_flag
            ? compare_and_swap(flag, 0, 1) == 0
            : self != parent && compare_and_swap(&state()->process_id, parent, self) == parent;
    if (is_first)
        pool_fork_child(&state()->pool);
}
