#include "profile/encoding/disk_table.h"

#include "base/table.h"

#include <inttypes.h>

bool disk_table_read(const struct file *file, uint64_t buckets_offset, const char *name,
                     disk_item_reader *read_item, void *context, struct error *err)
{
    struct cursor in, head, buckets;
    if (!seek_to(file, buckets_offset, name, &in, err) ||
        !take_items(file, &in, 2, 8, name, &head, err))
        return false;
    uint64_t bucket_count = cursor_u64(&head), item_count = cursor_u64(&head), found = 0;
    if (!take_items(file, &in, bucket_count, 8, name, &buckets, err))
        return false;
    /* Chains lie in order before the buckets, so no byte is read twice. */
    in = cursor_make(file->data, buckets_offset);
    while (cursor_left(&buckets)) {
        uint64_t offset = cursor_u64(&buckets);
        if (offset == 0)
            continue;
        if (offset < in.pos || !range_fits(offset, 2, in.size))
            return DAMAGED(err, file, cursor_here(&buckets) - 8,
                           "a bucket of %s has the impossible offset %" PRIu64, name, offset);
        cursor_seek(&in, offset);
        for (unsigned left = cursor_u16(&in); left > 0; left--, found++) {
            struct cursor hash;
            if (!take_items(file, &in, 1, 8, "an item's hash", &hash, err) ||
                !read_item(context, cursor_u64(&hash), &in, err))
                return false;
        }
    }
    return found == item_count ||
           DAMAGED(err, file, head.data + 8,
                   "the item count of %s is %" PRIu64 ", but it holds %" PRIu64, name, item_count,
                   found);
}

bool disk_item_split(const struct file *file, struct cursor *in, struct cursor *key,
                     struct cursor *data, struct error *err)
{
    struct cursor lengths;
    return take_items(file, in, 2, 8, "an item's lengths", &lengths, err) &&
           take_items(file, in, cursor_u64(&lengths), 1, "an item's key", key, err) &&
           take_items(file, in, cursor_u64(&lengths), 1, "an item's data", data, err);
}

enum { BATCH_BUCKETS = 64 };

struct chains {
    const uint64_t *hashes;
    uint32_t *next;
    u32_vector heads;
};

static void push_front(struct chains *chains, uint32_t item)
{
    uint32_t *head = &chains->heads.items[chains->hashes[item] & (chains->heads.count - 1)];
    chains->next[item] = *head;
    *head = item;
}

static void resize(struct chains *chains, size_t bucket_count)
{
    u32_vector old = chains->heads;
    chains->heads = (u32_vector){0};
    VECTOR_RESET(&chains->heads, bucket_count);
    memset(chains->heads.items, 0xff, bucket_count * sizeof(uint32_t));
    for (size_t i = 0; i < old.count; i++)
        for (uint32_t item = old.items[i], next; item != NO_INDEX; item = next) {
            next = chains->next[item];
            push_front(chains, item);
        }
    VECTOR_FREE(&old);
}

/* Any order within a chain would do. Growing as llvm-profdata's table does gives its bytes, and so
 * its order in listings. */
static struct chains build_chains(const u64_vector *hashes)
{
    enum { FIRST_BUCKET_COUNT = 64 };
    struct chains chains = {.hashes = hashes->items, .next = ALLOCATE(uint32_t, hashes->count)};
    resize(&chains, FIRST_BUCKET_COUNT);
    for (size_t i = 0; i < hashes->count; i++) {
        if (4 * (i + 1) >= 3 * chains.heads.count)
            resize(&chains, 2 * chains.heads.count);
        push_front(&chains, (uint32_t)i);
    }
    size_t wanted = 1;
    while (hashes->count > 2 && wanted <= hashes->count * 4 / 3)
        wanted *= 2;
    if (wanted != chains.heads.count)
        resize(&chains, wanted);
    return chains;
}

static void prefetch_batch(const struct chains *chains, size_t first_bucket,
                           disk_item_prefetcher *prefetch, void *context)
{
    for (size_t i = first_bucket; i < MINIMUM(first_bucket + BATCH_BUCKETS, chains->heads.count);
         i++)
        for (uint32_t item = chains->heads.items[i]; item != NO_INDEX; item = chains->next[item])
            prefetch(context, item);
}

uint64_t disk_table_write(const u64_vector *hashes, disk_item_writer *write_item,
                          disk_item_prefetcher *prefetch, void *context, struct buffer *out)
{
    struct chains chains = build_chains(hashes);
    uint64_t *offsets = ALLOCATE(uint64_t, chains.heads.count);
    for (size_t i = 0; i < chains.heads.count; i++) {
        if (prefetch && i % BATCH_BUCKETS == 0)
            prefetch_batch(&chains, i + BATCH_BUCKETS, prefetch, context);
        if (chains.heads.items[i] == NO_INDEX)
            continue;
        offsets[i] = out->size;
        uint16_t length = 0;
        buffer_u16(out, 0);
        for (uint32_t item = chains.heads.items[i]; item != NO_INDEX; item = chains.next[item]) {
            buffer_u64(out, hashes->items[item]);
            write_item(context, item, out);
            length++;
        }
        store_u16(out->data + offsets[i], length);
    }
    buffer_align(out, 8);
    uint64_t buckets_offset = out->size;
    buffer_u64(out, chains.heads.count);
    buffer_u64(out, hashes->count);
    buffer_bytes(out, offsets, chains.heads.count * sizeof *offsets);
    free(offsets);
    free(chains.next);
    VECTOR_FREE(&chains.heads);
    return buckets_offset;
}
