#include "base/buffer.h"

#include "base/vector.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_reserve(struct buffer *b, size_t extra)
{
    if (extra > SIZE_MAX / 2 - b->size)
        out_of_memory();
    if (!b->data || b->capacity - b->size < extra)
        b->data = vector_grow(b->data, &b->capacity, MAXIMUM(b->size + extra, 64), 1);
}

void buffer_free(struct buffer *b)
{
    free(b->data);
    *b = (struct buffer){0};
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
    for (size_t needed = 128;;) {
        buffer_reserve(b, needed);
        size_t room = b->capacity - b->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)b->data + b->size, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            out_of_memory();
        needed = (size_t)length + 1;
        if (needed <= room) {
            b->size += (size_t)length;
            return;
        }
    }
}
