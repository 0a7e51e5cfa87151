#include "profile/heap/load.h"

#include "profile/heap/memprof_raw.h"
#include "profile/heap/raw.h"

bool heap_is_capture(const uint8_t *data, size_t size)
{
    return memprof_is_raw(data, size) || is_raw_heap(data, size);
}

bool heap_read_capture(const struct file *file, struct heap_capture *capture, struct error *err)
{
    if (is_raw_heap(file->data, file->size))
        return raw_heap_read_capture(file, capture, err);
    return memprof_read_raw(file, capture, err);
}
