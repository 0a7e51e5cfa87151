/* The profile that an instrumented binary writes: a pool (runtime/store/layout.h) whose slots are
 * laid out as in runtime/inject/descriptor.h. Its head is a struct raw_head, the binary's name, and
 * the counter map in chunks, each: counters, sites and length as ULEB128, then a zstd frame. */
#pragma once
#include "base/file.h"
#include "profile/edges/counter_map.h"

#define RAW_EDGES_MAGIC UINT64_C(0x65676465656e6f68) /* "honeedge" */
enum { RAW_EDGES_VERSION = 1 };

struct raw_head {
    uint64_t magic;
    uint32_t version;
    uint32_t levels; /* of the table of targets */
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    uint64_t image_start;
    uint32_t site_count, counter_count;
    uint64_t checksum; /* hash_bytes of the rest of the head */
};

/* Within a slot. */
uint64_t raw_table_offset(const struct raw_head *head);
uint64_t raw_counters_offset(const struct raw_head *head);
uint64_t raw_slot_size(const struct raw_head *head);

/* Sums files of hone's own two formats. The counters of raw files with one map are added as they
 * are, and turned into edges once. A zeroed sum is empty. */
struct edge_sum {
    struct edge_profile profile;

    struct buffer head; /* of the raw files that are not yet in `profile` */
    char *head_path;
    uint64_t *counters;
    VECTOR(struct target_count) targets;
    struct table target_index;
};

bool is_edge_profile(const uint8_t *data, size_t size);

/* Whether it is a raw profile, and of another binary than the sum is. */
bool edge_sum_is_foreign(const struct edge_sum *sum, const struct file *file);

/* Of a raw profile's binary; "" if the file is damaged. */
const char *raw_binary_name(const struct file *file);

/* If it fails it has added nothing. */
bool edge_sum_add(struct edge_sum *sum, const struct file *file, uint64_t weight,
                  struct error *err);

/* Completes `profile`. */
bool edge_sum_finish(struct edge_sum *sum, struct error *err);
void edge_sum_free(struct edge_sum *sum);
