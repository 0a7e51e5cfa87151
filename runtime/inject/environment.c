/* Reads the auxiliary vector and the environment, and names the profile from them. */
#include "inject.h"
#include "store/system.h"

enum { ENVIRONMENT_LIMIT = 4 << 20, AUXILIARY_TYPE_LIMIT = 4096 };

/* Returns the number of bytes read, which is 0 on failure. */
static long read_file(const char *path, char *data, long capacity)
{
    int fd = system_open(path, 0);
    if (fd < 0)
        return 0;
    long size = 0;
    for (long got; (got = SYSTEM_CALL(CALL_PREAD, fd, data + size, capacity - size, size)) > 0;)
        size += got;
    system_close(fd);
    return size;
}

static void read_auxiliary_vector(const uint64_t *entry, struct process_facts *facts)
{
    for (; entry[0] != AT_NULL; entry += 2) {
        if (entry[0] == AT_PHDR)
            facts->program_headers = (const Elf64_Phdr *)entry[1];
        else if (entry[0] == AT_PHNUM)
            facts->program_header_count = entry[1];
        else if (entry[0] == AT_PAGESZ)
            facts->page_size = entry[1];
        else if (entry[0] == AT_SECURE)
            facts->trusts_environment = entry[1] == 0;
    }
}

void read_process_facts(char **initial_environment, struct process_facts *facts)
{
    const uint64_t *word = (const uint64_t *)initial_environment;
    if (word) {
        /* unsetenv leaves several null pointers, and a program may write one anywhere. The vector
         * starts at the first word that is neither null nor a pointer. */
        while (*word == 0 || *word >= AUXILIARY_TYPE_LIMIT)
            word++;
    } else {
        /* The store's scratch array is still zero, so the vector ends even if nothing is read. */
        struct store *store = &state()->pool.store;
        read_file("/proc/self/auxv", store->other, sizeof store->other - 2 * sizeof *word);
        word = (const uint64_t *)store->other;
    }
    read_auxiliary_vector(word, facts);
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
    long size = read_file("/proc/self/environ", room, ENVIRONMENT_LIMIT - 1);
    for (long at = 0; at < size; at++)
        if (at == 0 || room[at - 1] == '\0')
            take_variable(room + at, pattern);
}

bool name_profile(char **environment)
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
    /* Whoever starts a privileged program must not choose where it writes. */
    if (state()->facts.trusts_environment) {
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
