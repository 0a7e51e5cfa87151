/* The MemProf section of an indexed profile: a schema that lists the fields of a block, and a hash
 * table from each function's GUID to its allocation sites and call sites.
 *
 * The versions differ in how a stack is given. 0 and 1 list frame ids; 2 has the key of a table of
 * such lists; 3 and 4 have an index in an array where stacks share their outer ends. */
#pragma once
#include "base/buffer.h"
#include "profile/heap/profile.h"

enum {
    MEMPROF_WITH_STACK_TABLE = 2,
    MEMPROF_WITH_RADIX_ARRAY = 3,
    MEMPROF_WITH_SUMMARY = 4,
    MEMPROF_OLDEST_WRITTEN = 2,
    MEMPROF_DEFAULT = 3, /* the one that clang 19 and 22 both read */
    MEMPROF_NEWEST = 4,
    MEMPROF_FRAME_SIZE = 17,
};

bool memprof_read_section(const struct file *file, uint64_t offset, struct heap_profile *profile,
                          struct error *err);

/* `out` holds the file from its start. Returns the sites' indices in the order of the file. */
u32_vector memprof_write_section(const struct heap_profile *profile, uint32_t version,
                                 bool full_schema, struct buffer *out);
