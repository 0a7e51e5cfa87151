/* libhone-heap-libc: counts what libc's functions touch, as they are not instrumented. A buffer
 * that is only ever copied or compared must not pass for cold. It is a library of its own so that
 * programs without access counting do not pay for it. */
#undef _FORTIFY_SOURCE
#include "heap/accesses.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define touch __memprof_record_access_range

#define REAL(name)                                                             \
    ({                                                                         \
        static __typeof__(name) *real;                                         \
        __builtin_expect(!!real, 1) ? real : (real = dlsym(RTLD_NEXT, #name)); \
    })

static void *move(void *to, const void *from, size_t size)
{
    touch(from, size);
    touch(to, size);
    return REAL(memmove)(to, from, size);
}

static void *fill(void *to, int byte, size_t size)
{
    touch(to, size);
    return REAL(memset)(to, byte, size);
}

static int compare(const void *a, const void *b, size_t size)
{
    touch(a, size);
    touch(b, size);
    return REAL(memcmp)(a, b, size);
}

#define EXPORT_AS(name, function) \
    EXPORTED __typeof__(function) name __attribute__((alias(#function)))
EXPORT_AS(__memprof_memcpy, move);
EXPORT_AS(__memprof_memmove, move);
EXPORT_AS(__memprof_memset, fill);
EXPORT_AS(memcpy, move);
EXPORT_AS(memmove, move);
EXPORT_AS(memset, fill);
EXPORT_AS(memcmp, compare);
EXPORT_AS(bcmp, compare);

EXPORTED void *memchr(const void *memory, int byte, size_t size)
{
    char *found = REAL(memchr)(memory, byte, size);
    touch(memory, found ? (size_t)(found - (const char *)memory) + 1 : size);
    return found;
}

EXPORTED size_t strlen(const char *text)
{
    size_t length = REAL(strlen)(text);
    touch(text, length + 1);
    return length;
}

EXPORTED char *strchr(const char *text, int c)
{
    char *end = strchrnul(text, c);
    touch(text, (size_t)(end - text) + 1);
    return *end == (char)c ? end : NULL;
}

EXPORTED int strncmp(const char *a, const char *b, size_t limit)
{
    size_t same = 0;
    while (same < limit && a[same] && a[same] == b[same])
        same++;
    touch(a, same + (same < limit));
    touch(b, same + (same < limit));
    return same < limit ? (unsigned char)a[same] - (unsigned char)b[same] : 0;
}

EXPORTED int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, SIZE_MAX);
}

EXPORTED char *strcpy(char *to, const char *from)
{
    return move(to, from, REAL(strlen)(from) + 1);
}

static ssize_t transferred(const void *data, ssize_t size)
{
    touch(data, size > 0 ? (size_t)size : 0);
    return size;
}

EXPORTED ssize_t read(int fd, void *data, size_t size)
{
    return transferred(data, REAL(read)(fd, data, size));
}

EXPORTED ssize_t write(int fd, const void *data, size_t size)
{
    return transferred(data, REAL(write)(fd, data, size));
}

EXPORTED ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
    return transferred(data, REAL(pread)(fd, data, size, offset));
}

EXPORTED ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return transferred(data, REAL(pwrite)(fd, data, size, offset));
}

EXPORTED size_t fread(void *data, size_t size, size_t count, FILE *file)
{
    size_t done = REAL(fread)(data, size, count, file);
    touch(data, done * size);
    return done;
}

EXPORTED size_t fwrite(const void *data, size_t size, size_t count, FILE *file)
{
    size_t done = REAL(fwrite)(data, size, count, file);
    touch(data, done * size);
    return done;
}

/* <sanitizer/common_interface_defs.h> has these for accesses that may be unaligned. */
#define DEFINE_UNALIGNED(bits)                                                       \
    EXPORTED uint##bits##_t __sanitizer_unaligned_load##bits(const void *at);        \
    EXPORTED void __sanitizer_unaligned_store##bits(void *at, uint##bits##_t value); \
    uint##bits##_t __sanitizer_unaligned_load##bits(const void *at)                  \
    {                                                                                \
        uint##bits##_t value;                                                        \
        __memprof_record_access(at);                                                 \
        __builtin_memcpy(&value, at, sizeof value);                                  \
        return value;                                                                \
    }                                                                                \
    void __sanitizer_unaligned_store##bits(void *at, uint##bits##_t value)           \
    {                                                                                \
        __memprof_record_access(at);                                                 \
        __builtin_memcpy(at, &value, sizeof value);                                  \
    }
DEFINE_UNALIGNED(16)
DEFINE_UNALIGNED(32)
DEFINE_UNALIGNED(64)
