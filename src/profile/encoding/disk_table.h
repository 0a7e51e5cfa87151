/* LLVM's on-disk hash table: chains of items, then an array with each bucket's file offset. A chain
 * is a u16 count and its items; an item starts with its u64 hash. */
#pragma once
#include "base/buffer.h"
#include "profile/encoding/source.h"

/* Reads what follows an item's hash. */
typedef bool disk_item_reader(void *context, uint64_t hash, struct cursor *in, struct error *err);

/* Visits the items in the order of the file. `name` is the table's, for messages. */
bool disk_table_read(const struct file *file, uint64_t buckets_offset, const char *name,
                     disk_item_reader *read_item, void *context, struct error *err);

/* The usual item: the lengths of key and data as u64, then the key, then the data. */
bool disk_item_split(const struct file *file, struct cursor *in, struct cursor *key,
                     struct cursor *data, struct error *err);

/* Writes what follows the hash of item `index`. */
typedef void disk_item_writer(void *context, size_t index, struct buffer *out);

/* Items are written in the order of their hashes, which no cache foresees. This starts loading one.
 */
typedef void disk_item_prefetcher(void *context, size_t index);

/* `out` holds the file from its start. Returns the offset of the bucket array. `prefetch` may be
 * NULL. */
uint64_t disk_table_write(const u64_vector *hashes, disk_item_writer *write_item,
                          disk_item_prefetcher *prefetch, void *context, struct buffer *out);
