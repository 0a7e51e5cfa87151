/* A raw heap profile that reads must, written again, give the same totals. */
#include "fuzz.h"
#include "profile/heap/raw.h"

#include <assert.h>

static void append(void *buffer, const void *data, size_t size)
{
    buffer_bytes(buffer, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file file = {.path = "input", .data = data, .size = size};
    struct error err;
    struct raw_heap raw = {0}, again = {0};
    struct heap_capture capture = {0};
    struct buffer written = {0};
    if (raw_heap_read(&file, &raw, &err)) {
        raw_heap_write(&raw, append, &written);
        file.data = written.data;
        file.size = written.size;
        bool ok =
            raw_heap_read(&file, &again, &err) && raw_heap_read_capture(&file, &capture, &err);
        assert(ok && raw_heap_totals(&raw).size == raw_heap_totals(&again).size);
    }
    heap_capture_free(&capture);
    buffer_free(&written);
    raw_heap_free(&again);
    raw_heap_free(&raw);
    return 0;
}
