/* What the binary readers share: a file in either byte order, and the way they report damage. */
#pragma once
#include "base/cursor.h"
#include "base/file.h"

struct llvm_source {
    const struct file *file;
    bool big_endian;
};

static inline uint16_t source_u16(const struct llvm_source *source, const uint8_t *at)
{
    return source->big_endian ? __builtin_bswap16(load_u16(at)) : load_u16(at);
}

static inline uint32_t source_u32(const struct llvm_source *source, const uint8_t *at)
{
    return source->big_endian ? __builtin_bswap32(load_u32(at)) : load_u32(at);
}

static inline uint64_t source_u64(const struct llvm_source *source, const uint8_t *at)
{
    return source->big_endian ? __builtin_bswap64(load_u64(at)) : load_u64(at);
}

static inline const uint8_t *cursor_here(const struct cursor *c)
{
    return c->data + c->pos;
}

/* `at` points into the file, and becomes the offset in the message. */
__attribute__((format(printf, 4, 5), cold)) void
report_damage(struct error *err, const struct file *file, const void *at, const char *format, ...);
#define DAMAGED(err, file, at, ...) (report_damage((err), (file), (at), __VA_ARGS__), false)

/* Takes `count` items of `item_size` bytes from `in`, or says that `field` does not fit. */
bool take_items(const struct file *file, struct cursor *in, uint64_t count, size_t item_size,
                const char *field, struct cursor *items, struct error *err);

/* The same for items that follow their count, a little-endian u64. */
bool take_counted(const struct file *file, struct cursor *in, size_t item_size, const char *field,
                  struct cursor *items, struct error *err);

/* A cursor over the whole file, at the offset that `field` gives. */
bool seek_to(const struct file *file, uint64_t offset, const char *field, struct cursor *in,
             struct error *err);
