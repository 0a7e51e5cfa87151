/* Growing memory for bytes or for records of one type. Unlike the command's buffers it survives a
 * lack of memory: failure sticks, and is checked once at the end. A zeroed pile is empty. */
#pragma once
#include "base/bytes.h"

#include <stdlib.h>

struct pile {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

/* `size` more bytes for the caller to fill, or NULL. */
static inline void *pile_extend(struct pile *pile, size_t size)
{
    pile->failed |= size > SIZE_MAX / 4 - pile->size;
    if (!pile->failed && (!pile->data || pile->capacity - pile->size < size)) {
        size_t capacity = 2 * pile->capacity + size + 256;
        uint8_t *data = realloc(pile->data, capacity);
        pile->failed = !data;
        if (data) {
            pile->data = data;
            pile->capacity = capacity;
        }
    }
    if (pile->failed)
        return NULL;
    pile->size += size;
    return pile->data + pile->size - size;
}

static inline void pile_add(struct pile *pile, const void *data, size_t size)
{
    void *room = pile_extend(pile, size);
    if (room && size)
        memcpy(room, data, size);
}

static inline void pile_add_text(struct pile *pile, const char *text)
{
    pile_add(pile, text, strlen(text));
}

/* Overwrites what was added earlier. */
static inline void pile_set(struct pile *pile, size_t offset, const void *data, size_t size)
{
    if (!pile->failed)
        memcpy(pile->data + offset, data, size);
}

#define PILE_PUSH(pile, type, ...) pile_add((pile), &(type){__VA_ARGS__}, sizeof(type))
#define PILE_ITEMS(pile, type) ((type *)(void *)(pile)->data)
#define PILE_COUNT(pile, type) ((pile)->size / sizeof(type))

static inline int compare_leading_keys(const void *a, const void *b)
{
    return compare_u64(load_u64(a), load_u64(b));
}

/* For records whose first member is a uint64_t. Compilers mostly emit them in order. */
static inline void pile_sort_by_key(struct pile *pile, size_t record_size)
{
    for (size_t at = record_size; at < pile->size; at += record_size) {
        if (compare_leading_keys(pile->data + at - record_size, pile->data + at) > 0) {
            qsort(pile->data, pile->size / record_size, record_size, compare_leading_keys);
            return;
        }
    }
}

/* Keeps the memory for use again. */
static inline void pile_clear(struct pile *pile)
{
    pile->size = 0;
    pile->failed = false;
}

static inline void pile_free(struct pile *pile)
{
    free(pile->data);
    *pile = (struct pile){0};
}
