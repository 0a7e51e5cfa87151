/* Output files that appear whole or not at all. Until it is committed a file has no name where the
 * file system allows that, so not even SIGKILL leaves anything behind. */
#pragma once
#include "base/error.h"
#include "base/spill.h"

#include <stddef.h>
#include <stdint.h>

struct output {
    const char *path; /* borrowed */
    char *target;     /* the file that committing replaces; NULL for a stream */
    char *temporary;  /* its name so far, if it needs one */
    int fd;
    int write_errno; /* of the first write that failed */
};

/* "-" is standard output. That, a device or a pipe is written as a stream. Opening and committing
 * both fail if the output would replace an input. */
bool output_open(struct output *out, const char *path, struct error *err);

/* After a failure, later writes do nothing and output_commit reports it. */
void output_write(struct output *out, const void *data, size_t size);

/* A spill in the output's folder or, for a stream, under TMPDIR. May return NULL. */
struct spill *spill_for_output(const char *path);

/* Writes the whole content, which lies in that spill. The spill's file becomes the output if it
 * can, so nothing may change the content afterwards. */
void output_write_spill(struct output *out, struct spill *spill, const void *data, size_t size);

/* Either one ends the output. */
bool output_commit(struct output *out, struct error *err);
void output_discard(struct output *out);

/* For use before long work: fails if output_open would. */
bool output_check(const char *path, struct error *err);

/* Open, write and commit. */
bool write_whole_file(const char *path, const void *data, size_t size, struct error *err);
