/* Outputs for fuzzers to work on. The originals in samples/ are builds of tests/e2e/verify's
 * subject.cc. */
#pragma once
#include "base/compress.h"
#include "base/file.h"
#include "base/output.h"
#include "base/temporary.h"
#include "tune/rewrite_file.h"

#include <stdio.h>

static inline void require(bool condition, const struct error *err)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", err->file, err->cause);
    abort();
}

static inline void read_whole(const char *path, struct buffer *out)
{
    struct file file;
    struct error err;
    require(file_open(&file, path, &err), &err);
    buffer_bytes(out, file.data, file.size);
    file_close(&file);
}

static inline void rewrite_path(const char *target, bool is_counting, const char *input,
                                const char *output)
{
    struct rewrite_settings settings = {0};
    struct instrument_report counted;
    struct optimize_report optimized = {0};
    struct error err;
    char *profile = format_string(FUZZ_SAMPLES "/subject-%s.hprof", target);
    struct profile_request profiles = {.paths = {(const char *[]){profile}, 1, 1}};
    require(is_counting
                ? instrument_file(input, output, "pattern", &settings, &counted, NULL, &err)
                : optimize_file(input, &profiles, output, &settings, &optimized, NULL, &err),
            &err);
    optimize_report_free(&optimized);
    free(profile);
}

static inline void rewrite_sample(const char *target, bool is_counting, struct buffer *original,
                                  struct buffer *rewritten)
{
    struct error err = {.cause = "a sample is damaged"};
    char *folder = temporary_folder(&err);
    require(folder, &err);
    char *sample = format_string(FUZZ_SAMPLES "/subject-%s.zst", target);
    char *input = format_string("%s/subject", folder), *output = format_string("%s/output", folder);
    struct buffer packed = {0};
    read_whole(sample, &packed);
    require(expand_frame(cursor_make(packed.data, packed.size), original), &err);
    struct output file;
    require(output_open(&file, input, &err), &err);
    output_write(&file, original->data, original->size);
    require(output_commit(&file, &err), &err);
    rewrite_path(target, is_counting, input, output);
    read_whole(output, rewritten);
    temporary_remove(folder);
    buffer_free(&packed);
    free(output);
    free(input);
    free(sample);
    free(folder);
}
