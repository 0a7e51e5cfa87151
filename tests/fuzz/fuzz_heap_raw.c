/* A raw heap profile that reads must, written again, give the same totals, and show. */
#include "fuzz.h"
#include "heap_views.h"
#include "profile/heap/convert.h"
#include "profile/heap/raw.h"

#include <assert.h>

static void append(void *buffer, const void *data, size_t size)
{
    buffer_bytes(buffer, data, size);
}

static void view_capture(struct heap_capture *capture)
{
    /* The input must not choose files to open. */
    for (size_t i = 0; i < capture->modules.count; i++)
        capture->modules.items[i].path = NULL;
    struct heap_converter converter = {HEAP_FOR_PEOPLE, .keeps_history = true};
    struct heap_profile profile = {0};
    struct error err;
    if (heap_converter_add(&converter, "input", capture, 1, &err) &&
        heap_converter_finish(&converter, &profile, &err))
        view_heap(&profile);
    heap_profile_free(&profile);
    heap_converter_free(&converter);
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
        view_capture(&capture);
    }
    heap_capture_free(&capture);
    buffer_free(&written);
    raw_heap_free(&again);
    raw_heap_free(&raw);
    return 0;
}
