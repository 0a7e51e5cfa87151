/* The files of LLVM's MemProf runtime, versions 2 to 5: one or more dumps end to end, each with
 * its segments, the figures of its stacks, and those stacks. */
#pragma once
#include "profile/heap/capture.h"

bool memprof_is_raw(const uint8_t *data, size_t size);
bool memprof_read_raw(const struct file *file, struct heap_capture *capture, struct error *err);
