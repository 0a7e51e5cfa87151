/* A binary for the fuzzers that put a profile on one: a build of tests/e2e/verify's subject.cc. */
#pragma once
#include "base/compress.h"
#include "base/file.h"
#include "rewrite/load/binary.h"

static const struct binary *sample_binary(void)
{
    static struct buffer bytes;
    static struct binary binary;
    if (bytes.size > 0)
        return &binary;
    struct file file;
    struct error err;
    parallel_set_workers(1);
    if (!file_open(&file, FUZZ_SAMPLES "/subject-x86_64.zst", &err) ||
        !expand_frame(cursor_make(file.data, file.size), &bytes) ||
        !binary_open(&binary, "subject", bytes.data, bytes.size, &err))
        abort();
    file_close(&file);
    return &binary;
}
