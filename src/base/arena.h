/* Memory that is released all at once. A zeroed arena is empty. One thread uses it at a time. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct arena {
    struct arena_chunk *chunk;
    uint8_t *next;
    size_t room;
    struct spill *spill; /* where its chunks come from; may be NULL */
};

/* Zeroed, aligned to 8 bytes and never NULL. */
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t count,
                                                      size_t size);
#define ARENA_ARRAY(arena, type, count) ((type *)arena_allocate((arena), (count), sizeof(type)))

__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *items,
                                                  size_t count, size_t size);
#define ARENA_COPY_VECTOR(arena, v) arena_copy((arena), (v)->items, (v)->count, sizeof *(v)->items)

/* Adds the terminating zero. */
char *arena_string(struct arena *arena, const char *text, size_t length);

/* Takes over the allocations of `from`, which is then empty. */
void arena_adopt(struct arena *arena, struct arena *from);

/* Forgets every allocation, but keeps the newest chunk for use again. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
