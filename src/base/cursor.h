/* Checked, little-endian reading of input. Failure sticks, later reads give 0 and `pos` stays at
 * the first bad read: parse a record, then check once. Loops must test `failed` too. */
#pragma once
#include "base/bytes.h"

#include <stddef.h>

struct cursor {
    const uint8_t *data;
    size_t size, pos;
    bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return c->failed ? 0 : c->size - c->pos;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *c, uint64_t size)
{
    c->failed |= c->size - c->pos < size;
    if (c->failed || !c->data)
        return NULL;
    c->pos += size;
    return c->data + c->pos - size;
}

/* A cursor over the next `size` bytes; it has failed if they are missing. */
static inline struct cursor cursor_slice(struct cursor *c, uint64_t size)
{
    const uint8_t *data = cursor_bytes(c, size);
    return (struct cursor){.data = data, .size = data ? size : 0, .failed = c->failed};
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
    c->failed |= pos > c->size;
    if (!c->failed)
        c->pos = pos;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    const uint8_t *bytes = cursor_bytes(c, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    const uint8_t *bytes = cursor_bytes(c, 2);
    return bytes ? load_u16(bytes) : 0;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    const uint8_t *bytes = cursor_bytes(c, 4);
    return bytes ? load_u32(bytes) : 0;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    const uint8_t *bytes = cursor_bytes(c, 8);
    return bytes ? load_u64(bytes) : 0;
}

/* LEB128 of up to ten bytes. `*bits` is how many bits it had. */
static inline uint64_t cursor_leb(struct cursor *c, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 7; *bits <= 70; *bits += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
        if (byte < 0x80)
            return c->failed ? 0 : value;
    }
    c->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
    unsigned bits;
    return cursor_leb(c, &bits);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
    unsigned bits;
    uint64_t value = cursor_leb(c, &bits);
    return sign_extend(value, bits < 64 ? bits : 64);
}

/* A zero-terminated string; "" on failure. */
static inline const char *cursor_string(struct cursor *c)
{
    const uint8_t *end = cursor_left(c) ? memchr(c->data + c->pos, 0, cursor_left(c)) : NULL;
    c->failed |= !end;
    const uint8_t *text = end ? cursor_bytes(c, (size_t)(end - c->data) - c->pos + 1) : NULL;
    return text ? (const char *)text : "";
}

/* The string at an offset in a table of strings; "" if there is none. */
static inline const char *cursor_string_at(struct cursor table, uint64_t offset)
{
    cursor_seek(&table, offset);
    return cursor_string(&table);
}

/* Fills a structure whose layout is the file's; with zeros on failure. */
static inline void cursor_copy(struct cursor *c, void *to, size_t size)
{
    const uint8_t *bytes = cursor_bytes(c, size);
    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
}
