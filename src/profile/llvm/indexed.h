/* Indexed files, versions 7 to 14: what clang and llvm-cov read. Always little-endian. */
#pragma once
#include "base/buffer.h"
#include "profile/llvm/profile.h"

#define LLVM_INDEXED_MAGIC 0x8169666f72706cffULL

/* The version that brought each part. */
enum {
    LLVM_OLDEST_INDEXED = 7,
    LLVM_WITH_MEMPROF = 8,
    LLVM_WITH_BINARY_IDS = 9,
    LLVM_WITH_TRACES = 10,
    LLVM_WITH_BITMAPS = 11,
    LLVM_WITH_VTABLES = 12,
    LLVM_WITH_SHORT_HASHES = 13, /* tells the front end to clear the top four bits of a hash */
    LLVM_WITH_PACKED_BITMAPS = 14,
    LLVM_NEWEST_INDEXED = 14,
};

/* The header's u64 fields. An older version has only the first few. */
enum llvm_indexed_field {
    INDEXED_MAGIC,
    INDEXED_VERSION,
    INDEXED_UNUSED,
    INDEXED_HASH_KIND,
    INDEXED_FUNCTIONS,
    INDEXED_MEMPROF,
    INDEXED_BINARY_IDS,
    INDEXED_TRACES,
    INDEXED_VTABLE_NAMES,
    INDEXED_FIELDS
};

static inline size_t llvm_indexed_field_count(uint32_t version)
{
    return (size_t)INDEXED_MEMPROF + (version >= LLVM_WITH_MEMPROF) +
           (version >= LLVM_WITH_BINARY_IDS) + (version >= LLVM_WITH_TRACES) +
           (version >= LLVM_WITH_VTABLES);
}

bool llvm_is_indexed(const uint8_t *data, size_t size);
bool llvm_read_indexed(const struct file *file, struct llvm_profile *profile, struct error *err);

struct llvm_indexed_options {
    uint32_t version;
    uint32_t memprof_version;
    bool full_schema;  /* every MemProf field, not only those that clang reads */
    bool with_trailer; /* see profile/heap/trailer.h */
};

/* `profile` is a finished sum. What the version cannot hold is left out. `out` starts empty. */
void llvm_write_indexed(const struct llvm_profile *profile,
                        const struct llvm_indexed_options *options, struct buffer *out);
