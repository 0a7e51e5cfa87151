/* pool_user count PATTERN IDENTITY HOW: adds 1,000,000 to a counter in a pool, and ends as HOW says.
 * pool_user read FILE: prints slots, started, finished and the counter's sum. */
#include "store/pool.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct pool pool;
static char large_head[200000];

static void count(void)
{
    for (int i = 0; i < 1000000; i++)
        ++*(volatile uint64_t *)(pool.slot + 1);
}

static int read_pool(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY);
    assert(fstat(fd, &status) == 0);
    const char *file = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    const struct pool_header *header = (const void *)file;
    assert(pool_header_is_sound(header) && !pool_is_cut(header, status.st_size));
    uint64_t started = 0, finished = 0, sum = 0;
    for (uint64_t i = 0; i < header->slot_count; i++) {
        const struct pool_slot *slot = (const void *)(file + pool_slot_offset(header, i));
        started += slot->started;
        finished += slot->finished;
        sum += *(const uint64_t *)(slot + 1);
    }
    printf("%lu %lu %lu %lu\n", header->slot_count, started, finished, sum);
    return 0;
}

/* Forks children that are all alive at once. */
static void crowd(int children)
{
    int ready[2], release[2];
    char byte = 0;
    assert(pipe(ready) == 0 && pipe(release) == 0);
    for (int i = 0; i < children; i++) {
        if (fork() != 0)
            continue;
        pool_fork_child(&pool);
        close(release[1]);
        assert(write(ready[1], &byte, 1) == 1 && read(release[0], &byte, 1) == 0);
        count();
        pool_finish(&pool);
        _exit(0);
    }
    for (int i = 0; i < children; i++)
        assert(read(ready[0], &byte, 1) == 1);
    close(release[1]);
    while (wait(NULL) > 0) {
    }
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return read_pool(argv[2]);
    pool.head[0] = (struct pool_piece){argv[3], strlen(argv[3])};
    pool.head[1] = (struct pool_piece){large_head, sizeof large_head};
    pool.identity_size = pool.head[0].size;
    pool.slot_size = 70000;
    pool.slot =
        mmap(NULL, 2 * POOL_ALIGNMENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct store_pattern pattern = {.text = argv[2],
                                    .fallback = "fallback",
                                    .tmpdir = getenv("TMPDIR"),
                                    .build_id = (const uint8_t *)"\x01\xab",
                                    .build_id_size = 2,
                                    .signature = 77};
    int free_descriptor = dup(1);
    close(free_descriptor);
    if (store_set_pattern(&pool.store, &pattern))
        pool_open(&pool);
    assert(dup(1) == free_descriptor);

    count();
    assert(chdir("/") == 0);
    if (strcmp(argv[4], "kill") == 0)
        raise(SIGKILL);
    crowd(atoi(argv[4]));
    pool_finish(&pool);
    return 0;
}
