#include "base/spill.h"

#include "base/bytes.h"
#include "base/vector.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BATCH_SIZE = 4 << 20 };

struct mapping {
    void *memory;
    size_t size;
    uint64_t offset;
};

struct spill {
    int fd;
    uint64_t file_size;
    atomic_size_t visited;
    pthread_mutex_t lock;
    VECTOR(struct mapping) mappings;
};

struct spill *spill_open(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0)
        return NULL;
    struct spill *spill = ALLOCATE(struct spill, 1);
    spill->fd = fd;
    pthread_mutex_init(&spill->lock, NULL);
    return spill;
}

void spill_close(struct spill *spill)
{
    if (!spill)
        return;
    close(spill->fd);
    pthread_mutex_destroy(&spill->lock);
    VECTOR_FREE(&spill->mappings);
    free(spill);
}

/* The blocks are reserved first, so that a full disk does not become SIGBUS. NULL on failure. */
static void *map_range(struct spill *spill, uint64_t offset, size_t size)
{
    if (fallocate(spill->fd, 0, (off_t)offset, (off_t)size) != 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, spill->fd, (off_t)offset);
    if (memory == MAP_FAILED)
        return NULL;
    spill->file_size = align_up(offset + size, SPILL_STEP);
    VECTOR_PUSH(&spill->mappings, (struct mapping){memory, size, offset});
    return memory;
}

void *spill_allocate(struct spill *spill, size_t size)
{
    if (!spill)
        return allocate_pages(size);
    pthread_mutex_lock(&spill->lock);
    void *memory = map_range(spill, spill->file_size, size);
    pthread_mutex_unlock(&spill->lock);
    return memory ?: allocate_pages(size);
}

void *spill_grow(struct spill *spill, void *memory, size_t old_size, size_t size)
{
    if (!memory)
        return spill_allocate(spill, size);
    if (spill_file_of(spill, memory) < 0) {
        memory = mremap(memory, old_size, size, MREMAP_MAYMOVE);
        if (memory == MAP_FAILED)
            out_of_memory();
        return memory;
    }
    void *grown = map_range(spill, 0, size);
    if (!grown)
        spill_copy(spill, grown = allocate_pages(size), memory, old_size);
    spill_free(spill, memory, old_size);
    return grown;
}

void spill_free(struct spill *spill, void *memory, size_t size)
{
    if (spill) {
        pthread_mutex_lock(&spill->lock);
        for (size_t i = 0; i < spill->mappings.count; i++)
            if (spill->mappings.items[i].memory == memory)
                spill->mappings.items[i] = spill->mappings.items[--spill->mappings.count];
        pthread_mutex_unlock(&spill->lock);
    }
    free_pages(memory, size);
}

void spill_end_batch(struct spill *spill)
{
    if (!spill)
        return;
    pthread_mutex_lock(&spill->lock);
    for (size_t i = 0; i < spill->mappings.count; i++)
        madvise(spill->mappings.items[i].memory, spill->mappings.items[i].size, MADV_DONTNEED);
    pthread_mutex_unlock(&spill->lock);
}

void spill_visit(struct spill *spill, size_t size)
{
    if (!spill)
        return;
    size_t before = atomic_fetch_add_explicit(&spill->visited, size, memory_order_relaxed);
    if (before % BATCH_SIZE + size >= BATCH_SIZE)
        spill_end_batch(spill);
}

void spill_copy(struct spill *spill, void *to, const void *from, size_t size)
{
    for (size_t done = 0; done < size; done += SPILL_STEP) {
        size_t step = MINIMUM(size - done, SPILL_STEP);
        spill_visit(spill, step);
        memcpy((uint8_t *)to + done, (const uint8_t *)from + done, step);
    }
}

int spill_file_of(const struct spill *spill, const void *memory)
{
    for (size_t i = 0; spill && i < spill->mappings.count; i++)
        if (spill->mappings.items[i].memory == memory && spill->mappings.items[i].offset == 0)
            return spill->fd;
    return -1;
}
