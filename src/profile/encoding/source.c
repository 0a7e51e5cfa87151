#include "profile/encoding/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void report_damage(struct error *err, const struct file *file, const void *at, const char *format,
                   ...)
{
    char what[sizeof err->cause];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    error_set(err, file->path, "the file is cut short or damaged: collect or copy it again",
              "at offset %zu: %s", (size_t)((const uint8_t *)at - file->data), what);
}

bool take_items(const struct file *file, struct cursor *in, uint64_t count, size_t item_size,
                const char *field, struct cursor *items, struct error *err)
{
    uint64_t size = multiply_saturating(count, item_size);
    if (in->failed || size > cursor_left(in))
        return DAMAGED(err, file, cursor_here(in),
                       "%s needs %s%" PRIu64 " bytes, but only %zu are left", field,
                       size == UINT64_MAX ? "at least " : "", size, in->size - in->pos);
    *items = cursor_slice(in, size);
    return true;
}

bool take_counted(const struct file *file, struct cursor *in, size_t item_size, const char *field,
                  struct cursor *items, struct error *err)
{
    uint64_t count = cursor_u64(in);
    if (in->failed)
        return DAMAGED(err, file, cursor_here(in), "the length of %s is missing", field);
    return take_items(file, in, count, item_size, field, items, err);
}

bool seek_to(const struct file *file, uint64_t offset, const char *field, struct cursor *in,
             struct error *err)
{
    *in = cursor_make(file->data, file->size);
    cursor_seek(in, offset);
    return !in->failed ||
           DAMAGED(err, file, file->data + file->size,
                   "the file ends, but %s is to start at offset %" PRIu64, field, offset);
}
