/* Identifies a file by its content. */
#pragma once
#include "base/error.h"

#include <stdint.h>

enum { DIGEST_LENGTH = 32 };

struct digest {
    char text[DIGEST_LENGTH + 1]; /* XXH3's 128 bits in hexadecimal, as `xxhsum -H2` prints them */
};

struct fingerprint {
    uint64_t size;
    struct digest content;
    /* Covers the content and the file's device, inode, size and times. While it matches, the
     * content need not be read again. */
    struct digest stamp;
};

struct digest digest_of_text(const char *text);

/* Reads a regular file. Sets errno on failure. */
bool fingerprint_open_file(int fd, struct fingerprint *fingerprint);
bool fingerprint_file(const char *path, struct fingerprint *fingerprint, struct error *err);

bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b);

/* Whether `path` is a regular file, and not a link to one, with that content. */
bool has_content(const char *path, const struct fingerprint *expected);

/* The same, but it reads the file only if its stamp is neither the fingerprint's nor in the user's
 * cache. A match is added to the cache. */
bool has_content_cached(const char *path, const struct fingerprint *expected);
