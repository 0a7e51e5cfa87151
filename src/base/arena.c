#include "base/arena.h"

#include "base/memory.h"
#include "base/spill.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GUARD_SIZE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
enum { GUARD_SIZE = 0 };
#endif

enum { FIRST_CHUNK_SIZE = 64 << 10, LARGEST_CHUNK_SIZE = 8 << 20 };

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
};

static void start_chunk(struct arena *arena, struct arena_chunk *chunk)
{
    arena->chunk = chunk;
    arena->next = (uint8_t *)(chunk + 1);
    arena->room = chunk->size - sizeof *chunk;
    ASAN_POISON_MEMORY_REGION(arena->next, arena->room);
}

static void add_chunk(struct arena *arena, size_t needed)
{
    size_t size = FIRST_CHUNK_SIZE;
    if (arena->chunk)
        size = MINIMUM(arena->chunk->size * 2, LARGEST_CHUNK_SIZE);
    size = MAXIMUM(size, needed + sizeof(struct arena_chunk));
    /* Half a huge page is wasted at the end of an arena, which only a large one can afford. */
    struct arena_chunk *chunk = arena->spill || size >= LARGEST_CHUNK_SIZE
                                    ? spill_allocate(arena->spill, size)
                                    : allocate_sparse_pages(size);
    *chunk = (struct arena_chunk){arena->chunk, size};
    start_chunk(arena, chunk);
}

static void *take(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    size_t padded = (bytes + GUARD_SIZE + 7) & ~(size_t)7;
    if (!arena->chunk || padded > arena->room)
        add_chunk(arena, padded);
    void *memory = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    return memset(take(arena, count, size), 0, count * size);
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *memory = take(arena, count, size);
    return count ? memcpy(memory, items, count * size) : memory;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void arena_adopt(struct arena *arena, struct arena *from)
{
    if (!from->chunk)
        return;
    struct arena_chunk *oldest = from->chunk;
    while (oldest->previous)
        oldest = oldest->previous;
    oldest->previous = arena->chunk;
    *arena = *from;
    *from = (struct arena){0};
}

static void free_chunks(struct spill *spill, struct arena_chunk *chunk)
{
    while (chunk) {
        struct arena_chunk *previous = chunk->previous;
        ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
        spill_free(spill, chunk, chunk->size);
        chunk = previous;
    }
}

void arena_reset(struct arena *arena)
{
    if (!arena->chunk)
        return;
    free_chunks(arena->spill, arena->chunk->previous);
    arena->chunk->previous = NULL;
    start_chunk(arena, arena->chunk);
}

void arena_free(struct arena *arena)
{
    free_chunks(arena->spill, arena->chunk);
    *arena = (struct arena){0};
}
