/* The executable or shared library that this copy of the runtime is linked into: its sections, and
 * what its compiler meant by them. Constant once module_survey has run. */
#pragma once
#include "value_data.h"

#define RAW_MAGIC UINT64_C(0xff6c70726f667281)
#define RAW_IR_LEVEL (UINT64_C(1) << 56)
#define RAW_BYTE_COUNTERS (UINT64_C(1) << 60)

enum { OLDEST_RAW_VERSION = 8, NEWEST_RAW_VERSION = 11, LARGEST_RECORD = 72 };

struct span {
    uint8_t *start;
    size_t size;
};

/* Offsets in a function record; `bitmap` is 0 in version 8, which has none. */
struct record_shape {
    uint8_t size, bitmap, address, heads, counter_count, site_counts, bitmap_size, kind_count;
};
enum { RECORD_COUNTERS = 16 };

struct vtable_record {
    uint64_t name_hash, address;
    uint32_t size, padding;
};

struct module {
    uint64_t version_word; /* the raw version, and flags */
    uint32_t version;
    struct record_shape shape;

    struct span counters, bitmap, names, vtables, vtable_names, build_id;
    struct span memory;     /* from the first segment to the end of the last */
    struct span records[2]; /* before and after the padding that sections.S leaves */
    struct span heads;      /* a pointer for each value site */
    size_t record_count;
    size_t site_count;
    uint32_t *first_sites;      /* by record */
    size_t empty_values_size;   /* of value data without any values */
    size_t compiler_node_count; /* what -vp-counters-per-site asked for */

    /* Functions and virtual tables that have a record here, but are another module's by
     * interposition. Sorted by address. */
    struct interposed *interposed;
    size_t interposed_count;

    uint64_t identity;
    bool can_map; /* the counters and the bitmap share their pages with nothing */
    bool is_program;
    bool inherits_counts; /* a forked child starts with its parent's; see inherited_format.h */
};

extern struct module module;

/* Returns what is wrong, or NULL. */
const char *module_survey(void);
void module_release(void);

/* The pattern that the compiler was given, or NULL. */
const char *module_pattern(void);

uint8_t *module_record(size_t index);
size_t module_record_index(const uint8_t *record);

/* The record as a file has it. */
void module_export_record(size_t index, uint8_t *out);
struct vtable_record module_export_vtable(size_t index);

/* A code or table address as a file has it. Any that no record names gets its offset in its page,
 * and `position`, to tell it from the others at its site. */
uint64_t module_key_of(uint64_t address, unsigned position);
uint64_t module_address_of(uint64_t key);

/* Zero if the file cannot be read, or is not the module's. */
struct file_facts {
    uint32_t version; /* the raw version of the compiler that it names */
    bool lacks_coverage_mapping;
};
struct file_facts read_module_file(const char *path, const void *loaded_header);

static inline uint64_t word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline void set_word(uint8_t *at, uint64_t word)
{
    memcpy(at, &word, sizeof word);
}

static inline size_t module_counter_size(void)
{
    return module.version_word & RAW_BYTE_COUNTERS ? 1 : 8;
}

static inline size_t record_site_count(const uint8_t *record, unsigned kind)
{
    uint16_t sites;
    memcpy(&sites, record + module.shape.site_counts + 2 * kind, sizeof sites);
    return sites;
}

static inline size_t record_site_total(const uint8_t *record)
{
    return record_site_count(record, 0) + record_site_count(record, 1) +
           (module.shape.kind_count > 2 ? record_site_count(record, 2) : 0);
}

static inline size_t record_counters_size(const uint8_t *record)
{
    return value_word(record + module.shape.counter_count) * module_counter_size();
}

static inline size_t record_bitmap_size(const uint8_t *record)
{
    return module.shape.bitmap ? value_word(record + module.shape.bitmap_size) : 0;
}

/* Where in `section` the pointer at `field` of a loaded record leads. */
static inline uint64_t record_target(const uint8_t *record, size_t field, struct span section)
{
    return (uintptr_t)record + word_at(record + field) - (uintptr_t)section.start;
}

static inline bool span_holds(struct span span, uint64_t offset, uint64_t size)
{
    return offset <= span.size && size <= span.size - offset;
}
