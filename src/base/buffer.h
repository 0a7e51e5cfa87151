/* Bytes being written, little-endian: the counterpart of a cursor. A zeroed buffer is empty. */
#pragma once
#include "base/bytes.h"

#include <stddef.h>

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Makes room for `extra` more bytes. */
void buffer_reserve(struct buffer *b, size_t extra);
void buffer_free(struct buffer *b);

/* Adds `size` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *b, size_t size)
{
    if (!b->data || b->capacity - b->size < size)
        buffer_reserve(b, size);
    b->size += size;
    return b->data + b->size - size;
}

static inline void buffer_bytes(struct buffer *b, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_extend(b, size), data, size);
}

static inline void buffer_zeros(struct buffer *b, size_t size)
{
    memset(buffer_extend(b, size), 0, size);
}

static inline void buffer_align(struct buffer *b, size_t alignment)
{
    buffer_zeros(b, align_up(b->size, alignment) - b->size);
}

static inline void buffer_u8(struct buffer *b, uint8_t value)
{
    *buffer_extend(b, 1) = value;
}

static inline void buffer_u16(struct buffer *b, uint16_t value)
{
    store_u16(buffer_extend(b, 2), value);
}

static inline void buffer_u32(struct buffer *b, uint32_t value)
{
    store_u32(buffer_extend(b, 4), value);
}

static inline void buffer_u64(struct buffer *b, uint64_t value)
{
    store_u64(buffer_extend(b, 8), value);
}

static inline void buffer_uleb(struct buffer *b, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(b, (uint8_t)(value | 0x80));
    buffer_u8(b, (uint8_t)value);
}

static inline void buffer_sleb(struct buffer *b, int64_t value)
{
    for (; !fits_signed(value, 7); value >>= 7)
        buffer_u8(b, (uint8_t)(value | 0x80));
    buffer_u8(b, (uint8_t)(value & 0x7f));
}

/* With its terminating zero. */
static inline void buffer_string(struct buffer *b, const char *text)
{
    buffer_bytes(b, text, strlen(text) + 1);
}

/* Without a terminating zero. */
static inline void buffer_text(struct buffer *b, const char *text)
{
    buffer_bytes(b, text, strlen(text));
}

/* Leaves a zero after the text, which `size` does not count. */
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *b, const char *format, ...);
