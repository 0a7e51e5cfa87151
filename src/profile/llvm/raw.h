/* Raw files, versions 8 to 11: one or more profiles end to end, each a copy of the instrumentation
 * sections of one module of one process.
 *
 * Reading has two halves. What differs from run to run (counters and values) is checked by
 * llvm_raw_open. What every run of a binary repeats (records and names) is decoded by
 * llvm_raw_outline, which a merge calls once for each distinct fingerprint. */
#pragma once
#include "profile/llvm/blocks.h"
#include "profile/llvm/unfinished.h"

#define LLVM_RAW_MAGIC_64 0xff6c70726f667281ULL
#define LLVM_RAW_MAGIC_32 0xff6c70726f665281ULL

enum { LLVM_OLDEST_RAW = 8, LLVM_NEWEST_RAW = 11, LLVM_TIMESTAMP_SIZE = 8 };

/* Offsets in a function record, which starts with the hashes of the name and the control flow. */
struct llvm_record_format {
    uint8_t size, pointer_size, kind_count;
    uint8_t counters, bitmap, address, values, counter_count, site_counts, bitmap_size;
};

struct llvm_record_format llvm_record_format(uint32_t version, unsigned pointer_size);

/* The values that one site saw. */
struct llvm_raw_site {
    uint32_t record;
    uint32_t kind, index;  /* among the record's sites of that kind */
    uint32_t first, count; /* in `values` */
};

/* One profile. The cursors point into the file. */
struct llvm_raw {
    struct llvm_source source;
    const uint8_t *start;
    uint32_t version;
    uint64_t flags;
    struct llvm_unfinished unfinished;

    uint64_t *own_counters; /* if not NULL, `counters` is this corrected copy */
    struct cursor binary_ids, counters, bitmap, vtables, vtable_names;

    /* Under correlation these come from the binary, whose records hold plain addresses. */
    const struct file *records_file;
    struct cursor records, names;
    struct llvm_record_format format;
    size_t record_count;
    uint64_t counters_delta, bitmap_delta;
    bool relative_records;

    uint64_t count_bound;               /* no counter is larger */
    VECTOR(struct llvm_raw_site) sites; /* those that have values, by rising record */
    llvm_value_vector values;           /* addresses are already name hashes */
};
typedef VECTOR(struct llvm_raw) llvm_raw_vector;

/* Finds the records and names of a profile that has none. It may leave `raw` as it is. */
struct llvm_correlator {
    bool (*supply)(struct llvm_correlator *self, struct llvm_raw *raw, struct error *err);
};

bool llvm_is_raw(const uint8_t *data, size_t size);

/* Adds the file's profiles to `profiles`, which the caller closes even after a failure.
 * `correlator` may be NULL. */
bool llvm_raw_open(const struct file *file, struct llvm_correlator *correlator,
                   llvm_raw_vector *profiles, struct error *err);
void llvm_raw_close(llvm_raw_vector *profiles);

static inline const uint8_t *llvm_raw_record(const struct llvm_raw *raw, size_t index)
{
    return raw->records.data + index * raw->format.size;
}

static inline uint32_t llvm_raw_site_count(const struct llvm_raw *raw, const uint8_t *record,
                                           unsigned kind)
{
    return kind < raw->format.kind_count
               ? source_u16(&raw->source, record + raw->format.site_counts + 2 * kind)
               : 0;
}

static inline size_t llvm_raw_counter_size(const struct llvm_raw *raw)
{
    return raw->flags & LLVM_BYTE_COUNTERS ? 1 : 8;
}

/* A one-byte counter starts as 0xff, and is cleared when it is reached. */
static inline uint64_t llvm_raw_counter(const struct llvm_raw *raw, size_t index)
{
    return raw->flags & LLVM_BYTE_COUNTERS
               ? raw->counters.data[index] == 0
               : source_u64(&raw->source, raw->counters.data + index * 8);
}

/* Equal for profiles whose outlines are equal. */
struct llvm_fingerprint {
    uint64_t low, high;
};
struct llvm_fingerprint llvm_raw_fingerprint(const struct llvm_raw *raw);

/* Where a record's data lies: indices of its first counter and its first bitmap byte. */
struct llvm_place {
    uint32_t counters, bitmap;
};
typedef VECTOR(struct llvm_place) llvm_place_vector;

/* Adds a function and a place for each record, and the names of virtual tables. The functions
 * have their names and sizes, but no counters, bitmap or sites. */
bool llvm_raw_outline(const struct llvm_raw *raw, bool in_parallel, struct llvm_profile *profile,
                      llvm_place_vector *places, struct error *err);

/* The order of first calls in a whole file, whose outlines were found sound. Empty unless the
 * program was built to record it. */
u64_vector llvm_raw_trace(const llvm_raw_vector *profiles);

/* All of the above, for a whole file. */
bool llvm_read_raw(const struct file *file, struct llvm_correlator *correlator,
                   struct llvm_profile *profile, struct error *err);
