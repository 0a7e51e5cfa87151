#include "profile/edges/raw.h"

#include "base/compress.h"
#include "base/sort.h"
#include "inject/descriptor.h"
#include "store/layout.h"

enum { LEVEL_LIMIT = 10, CACHE_LINE = 64 };

struct raw_file {
    struct pool_header pool;
    struct raw_head head;
    const uint8_t *head_bytes;
};

uint64_t raw_table_offset(const struct raw_head *head)
{
    return align_up(SLOT_SITES + head->site_count * sizeof(struct target_entry), CACHE_LINE);
}

uint64_t raw_counters_offset(const struct raw_head *head)
{
    return raw_table_offset(head) +
           target_table_entries(head->levels) * sizeof(struct target_entry);
}

uint64_t raw_slot_size(const struct raw_head *head)
{
    return raw_counters_offset(head) + head->counter_count * sizeof(uint64_t);
}

static bool is_raw(const uint8_t *data, size_t size)
{
    return size >= sizeof(struct pool_header) + 8 && load_u64(data) == POOL_MAGIC &&
           load_u64(data + sizeof(struct pool_header)) == RAW_EDGES_MAGIC;
}

bool is_edge_profile(const uint8_t *data, size_t size)
{
    return is_raw(data, size) || is_merged_edge_profile(data, size);
}

static bool read_headers(struct raw_file *raw, const struct file *file)
{
    struct cursor in = cursor_make(file->data, file->size);
    cursor_copy(&in, &raw->pool, sizeof raw->pool);
    raw->head_bytes = file->data + in.pos;
    cursor_copy(&in, &raw->head, sizeof raw->head);
    return !in.failed;
}

static bool open_raw(struct raw_file *raw, const struct file *file, struct error *err)
{
    static const char REMEDY[] = "copy it again, or remove it and train again";
    bool has_headers = read_headers(raw, file);
    if (has_headers &&
        (raw->pool.version != POOL_VERSION || raw->head.version != RAW_EDGES_VERSION))
        return FAIL(err, file->path, "upgrade hone",
                    "it is a raw edge profile of version %u.%u, and this hone reads %d.%d",
                    raw->pool.version, raw->head.version, POOL_VERSION, RAW_EDGES_VERSION);
    bool is_sound = has_headers && pool_header_is_sound(&raw->pool);
    if (!has_headers || (is_sound && pool_is_cut(&raw->pool, file->size)))
        return FAIL(err, file->path, REMEDY, "the raw edge profile is cut: it ends after %zu bytes",
                    file->size);
    if (!is_sound || raw->pool.head_size <= sizeof raw->head || raw->head.levels > LEVEL_LIMIT ||
        raw->pool.slot_size != raw_slot_size(&raw->head) ||
        !memchr(raw->head_bytes + sizeof raw->head, 0, raw->pool.head_size - sizeof raw->head))
        return FAIL(err, file->path, REMEDY, "the raw edge profile's header is damaged");
    return raw->head.checksum == hash_bytes(raw->head_bytes + sizeof raw->head,
                                            raw->pool.head_size - sizeof raw->head) ||
           FAIL(err, file->path, REMEDY, "the raw edge profile's counter map is damaged");
}

bool edge_sum_is_foreign(const struct edge_sum *sum, const struct file *file)
{
    struct raw_file raw;
    return is_raw(file->data, file->size) && read_headers(&raw, file) &&
           raw.head.version == RAW_EDGES_VERSION &&
           edge_profile_is_of_another(&sum->profile, raw.head.identity);
}

const char *raw_binary_name(const struct file *file)
{
    return cursor_string_at(cursor_make(file->data, file->size),
                            sizeof(struct pool_header) + sizeof(struct raw_head));
}

static void add_target(struct edge_sum *sum, uint64_t key, uint64_t count)
{
    uint32_t index = table_intern(&sum->target_index, key, (uint32_t)sum->targets.count);
    if (index == sum->targets.count)
        VECTOR_PUSH(&sum->targets, (struct target_count){key, 0});
    sum->targets.items[index].count = add_saturating(sum->targets.items[index].count, count);
}

static void add_slot(struct edge_sum *sum, const struct raw_head *head, const uint8_t *slot,
                     uint64_t weight)
{
    struct pool_slot lives;
    memcpy(&lives, slot, sizeof lives);
    struct edge_profile *profile = &sum->profile;
    profile->processes = add_saturating(profile->processes, lives.started);
    profile->unfinished =
        add_saturating(profile->unfinished, lives.started - MINIMUM(lives.finished, lives.started));
    profile->sharers = add_saturating(profile->sharers, lives.sharers);
    profile->lost_targets = add_saturating(
        profile->lost_targets, multiply_saturating(load_u64(slot + SLOT_LOST_TARGETS), weight));

    uint64_t table = raw_table_offset(head), counters = raw_counters_offset(head);
    for (uint64_t at = SLOT_SITES; at < counters; at += sizeof(struct target_entry)) {
        uint64_t key = load_u64(slot + at), count = load_u64(slot + at + 8);
        uint64_t site =
            at < table ? (at - SLOT_SITES) / sizeof(struct target_entry) : (key >> 32) - 1;
        if (count && (uint32_t)key && site < head->site_count)
            add_target(sum, site << 32 | (uint32_t)key, multiply_saturating(count, weight));
    }
    for (uint32_t i = 0; i < head->counter_count; i++) {
        uint64_t count = load_u64(slot + counters + i * sizeof(uint64_t));
        if (count)
            sum->counters[i] = MINIMUM(
                add_saturating(sum->counters[i], multiply_saturating(count, weight)), INT64_MAX);
    }
}

static bool solve_chunks(struct edge_sum *sum)
{
    struct raw_head head;
    struct cursor in = cursor_make(sum->head.data, sum->head.size);
    cursor_copy(&in, &head, sizeof head);
    cursor_string(&in);
    VECTOR_SORT_BY_KEY(&sum->targets);
    struct raw_counts counts = {
        sum->counters,   sum->targets.items, head.counter_count, sum->targets.count, 0,
        head.image_start};
    struct buffer map = {0};
    while (!in.failed && cursor_left(&in) > 0) {
        uint64_t counters = cursor_uleb(&in), sites = cursor_uleb(&in);
        struct cursor frame = cursor_slice(&in, cursor_uleb(&in));
        map.size = 0;
        if (raw_counts_any(&counts, counters, sites))
            in.failed |=
                !expand_frame(frame, &map) ||
                !solve_counter_map(cursor_make(map.data, map.size), &counts, &sum->profile);
        else
            in.failed |= !raw_counts_skip(&counts, counters, sites);
    }
    buffer_free(&map);
    return !in.failed;
}

static void drop_counters(struct edge_sum *sum)
{
    buffer_free(&sum->head);
    free(sum->head_path);
    free(sum->counters);
    VECTOR_FREE(&sum->targets);
    table_free(&sum->target_index);
    sum->head_path = NULL;
    sum->counters = NULL;
}

bool edge_sum_finish(struct edge_sum *sum, struct error *err)
{
    if (!sum->counters)
        return true;
    sum->profile.is_complete |= sum->profile.edges.count == 0;
    bool ok = solve_chunks(sum) || FAIL(err, sum->head_path, "instrument and train again",
                                        "its counter map is malformed");
    drop_counters(sum);
    return ok;
}

static bool add_raw(struct edge_sum *sum, const struct file *file, uint64_t weight,
                    struct error *err)
{
    struct raw_file raw;
    if (!open_raw(&raw, file, err) ||
        !edge_profile_claim(&sum->profile, raw.head.identity,
                            (const char *)raw.head_bytes + sizeof raw.head, file->path, err))
        return false;
    if (sum->counters && memcmp(sum->head.data, &raw.head, sizeof raw.head) != 0 &&
        !edge_sum_finish(sum, err))
        return false;
    if (!sum->counters) {
        buffer_bytes(&sum->head, raw.head_bytes, raw.pool.head_size);
        sum->head_path = copy_string(file->path);
        sum->counters = ALLOCATE(uint64_t, raw.head.counter_count);
    }
    for (uint64_t i = 0; i < raw.pool.slot_count; i++) {
        file_release(file, 0, pool_slot_offset(&raw.pool, i));
        add_slot(sum, &raw.head, file->data + pool_slot_offset(&raw.pool, i), weight);
    }
    return true;
}

bool edge_sum_add(struct edge_sum *sum, const struct file *file, uint64_t weight, struct error *err)
{
    if (is_raw(file->data, file->size))
        return add_raw(sum, file, weight, err);
    if (!is_merged_edge_profile(file->data, file->size))
        return FAIL(err, file->path, "give what an instrumented binary wrote, or a merge of that",
                    "it is not an edge profile");
    struct edge_profile part = {0};
    bool ok = edge_profile_read_merged(&part, file->data, file->size, file->path, err) &&
              edge_profile_merge(&sum->profile, &part, weight, file->path, err);
    edge_profile_free(&part);
    return ok;
}

void edge_sum_free(struct edge_sum *sum)
{
    drop_counters(sum);
    edge_profile_free(&sum->profile);
}
