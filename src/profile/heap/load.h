/* Reads a heap profile that a process wrote, whichever runtime it had. */
#pragma once
#include "profile/heap/capture.h"

bool heap_is_capture(const uint8_t *data, size_t size);

/* The caller frees `capture` even after a failure. */
bool heap_read_capture(const struct file *file, struct heap_capture *capture, struct error *err);
