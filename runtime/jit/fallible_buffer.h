/* Growing memory for bytes or for records of one type. Unlike the command's buffers it survives a
 * lack of memory: failure sticks, and is checked once at the end. A zeroed buffer is empty. */
#pragma once
#include "base/bytes.h"

#include <stdlib.h>

struct fallible_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

/* `size` more bytes for the caller to fill, or NULL. */
static inline void *fallible_extend(struct fallible_buffer *buffer, size_t size)
{
    buffer->failed |= size > SIZE_MAX / 4 - buffer->size;
    if (!buffer->failed && (!buffer->data || buffer->capacity - buffer->size < size)) {
        size_t capacity = 2 * buffer->capacity + size + 256;
        uint8_t *data = realloc(buffer->data, capacity);
        buffer->failed = !data;
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
        }
    }
    if (buffer->failed)
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void fallible_add(struct fallible_buffer *buffer, const void *data, size_t size)
{
    void *room = fallible_extend(buffer, size);
    if (room && size)
        memcpy(room, data, size);
}

static inline void fallible_add_text(struct fallible_buffer *buffer, const char *text)
{
    fallible_add(buffer, text, strlen(text));
}

/* Overwrites what was added earlier. */
static inline void fallible_set(struct fallible_buffer *buffer, size_t offset, const void *data,
                                size_t size)
{
    if (!buffer->failed)
        memcpy(buffer->data + offset, data, size);
}

#define FALLIBLE_PUSH(buffer, type, ...) fallible_add((buffer), &(type){__VA_ARGS__}, sizeof(type))
#define FALLIBLE_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define FALLIBLE_COUNT(buffer, type) ((buffer)->size / sizeof(type))

static inline int compare_leading_keys(const void *a, const void *b)
{
    return compare_u64(load_u64(a), load_u64(b));
}

/* For records whose first member is a uint64_t. Compilers mostly emit them in order. */
static inline void fallible_sort_by_key(struct fallible_buffer *buffer, size_t record_size)
{
    for (size_t at = record_size; at < buffer->size; at += record_size) {
        if (compare_leading_keys(buffer->data + at - record_size, buffer->data + at) > 0) {
            qsort(buffer->data, buffer->size / record_size, record_size, compare_leading_keys);
            return;
        }
    }
}

/* Keeps the memory for use again. */
static inline void fallible_clear(struct fallible_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

static inline void fallible_free(struct fallible_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct fallible_buffer){0};
}
