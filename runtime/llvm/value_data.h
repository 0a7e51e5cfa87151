/* Adds a value log to LLVM's value data. The runtime publishes values this way, and hone recovers
 * those of a killed process. Neither the log nor the old data is trusted.
 *
 * Value data has a block for each record with sites: u32 size and u32 kinds; then for each kind
 * that has sites u32 kind, u32 sites, a byte for each site's number of values, zeros up to a
 * multiple of 8, and the values. */
#pragma once
#include "slot_format.h"

#include <stddef.h>
#include <string.h>

enum { VALUE_KIND_LIMIT = 3, SITE_VALUE_LIMIT = 255 };

struct value_pair {
    uint64_t key, count;
};

/* All pointers are aligned to 8 bytes. */
struct value_sum {
    const uint8_t *records;
    size_t record_count, record_size, site_counts_offset;
    unsigned kind_count;
    size_t site_count;

    const uint8_t *old; /* NULL for no values */
    size_t old_size;
    const struct value_node *nodes; /* a copy of the log; node 0 is passed over */
    uint32_t node_count;
    uint32_t *scratch; /* zeroed, site_count + node_count entries */

    uint8_t *out; /* room for the empty blocks, and `room` pairs more */
    size_t room;

    size_t size, last_block; /* results: the bytes written, and where the last block starts */
    bool overflowed;         /* values were dropped for want of room */
};

/* What a kind's sites take in a block without any values. */
static inline size_t value_kind_size(size_t sites)
{
    return sites ? 8 + ((sites + 7) & ~(size_t)7) : 0;
}

static inline uint32_t value_word(const uint8_t *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline void set_value_words(uint8_t *at, size_t first, size_t second)
{
    const uint32_t words[2] = {(uint32_t)first, (uint32_t)second};
    memcpy(at, words, sizeof words);
}

/* Takes a place if one is free, else that of a rarer value. */
static inline void add_value_pair(struct value_sum *sum, struct value_pair *pairs, uint8_t *count,
                                  struct value_pair pair)
{
    struct value_pair *rarest = &pair;
    for (unsigned i = 0; i < *count; i++) {
        if (pairs[i].key == pair.key) {
            pairs[i].count += pair.count;
            return;
        }
        rarest = pairs[i].count < rarest->count ? &pairs[i] : rarest;
    }
    sum->overflowed |= sum->room == 0 && *count < SITE_VALUE_LIMIT;
    if (*count < SITE_VALUE_LIMIT && sum->room > 0) {
        sum->room--;
        rarest = &pairs[(*count)++];
    }
    *rarest = pair;
}

/* Writes one kind of one block. `old` is that kind in the old data. */
static inline void write_value_kind(struct value_sum *sum, unsigned kind, size_t sites,
                                    size_t first_site, const uint8_t *old)
{
    const uint32_t *first_node = sum->scratch + first_site;
    const uint32_t *next_node = sum->scratch + sum->site_count;
    const uint8_t *old_pairs = old ? old + value_kind_size(sites) : NULL;
    uint8_t *head = sum->out + sum->size;
    sum->size += value_kind_size(sites);
    memset(head, 0, value_kind_size(sites));
    set_value_words(head, kind, sites);
    for (size_t site = 0; site < sites; site++) {
        struct value_pair *pairs = (struct value_pair *)(sum->out + sum->size);
        uint8_t count = old ? old[8 + site] : 0;
        if (count) {
            memcpy(pairs, old_pairs, count * sizeof *pairs);
            old_pairs += count * sizeof *pairs;
        }
        for (uint32_t n = first_node[site]; n; n = next_node[n])
            add_value_pair(sum, pairs, &count,
                           (struct value_pair){sum->nodes[n].key, sum->nodes[n].count});
        head[8 + site] = count;
        sum->size += count * sizeof *pairs;
    }
}

/* How many values a kind in the old data has; false if it is not the kind that is due. */
static inline bool count_old_values(const struct value_sum *sum, size_t at, unsigned kind,
                                    size_t sites, size_t *count)
{
    if (sum->old_size - at < value_kind_size(sites) || value_word(sum->old + at) != kind ||
        value_word(sum->old + at + 4) != sites)
        return false;
    *count = 0;
    for (size_t site = 0; site < sites; site++)
        *count += sum->old[at + 8 + site];
    return (sum->old_size - at - value_kind_size(sites)) / sizeof(struct value_pair) >= *count;
}

static inline size_t record_sites(const struct value_sum *sum, size_t record, unsigned kind)
{
    uint16_t sites;
    memcpy(&sites, sum->records + record * sum->record_size + sum->site_counts_offset + 2 * kind,
           sizeof sites);
    return sites;
}

/* Goes through the blocks in step with the records. Checks the old data, and either counts its
 * values or writes the sum. */
static inline bool walk_value_blocks(struct value_sum *sum, size_t *old_values)
{
    size_t at = 0, first_site = 0, block_end = 0;
    for (size_t record = 0; record < sum->record_count; record++) {
        unsigned kinds = 0;
        for (unsigned kind = 0; kind < sum->kind_count; kind++)
            kinds += record_sites(sum, record, kind) > 0;
        if (kinds == 0)
            continue;
        if (sum->old) {
            if (at != block_end || sum->old_size - at < 8 || value_word(sum->old + at + 4) != kinds)
                return false;
            block_end = at + value_word(sum->old + at);
            at += 8;
        }
        size_t block = sum->size;
        sum->size += old_values ? 0 : 8;
        for (unsigned kind = 0; kind < sum->kind_count; kind++) {
            size_t sites = record_sites(sum, record, kind), count = 0;
            if (sites == 0)
                continue;
            if (sites > sum->site_count - first_site ||
                (sum->old && !count_old_values(sum, at, kind, sites, &count)))
                return false;
            if (old_values)
                *old_values += count;
            else
                write_value_kind(sum, kind, sites, first_site, sum->old ? sum->old + at : NULL);
            at += value_kind_size(sites) + count * sizeof(struct value_pair);
            first_site += sites;
        }
        if (!old_values) {
            set_value_words(sum->out + block, sum->size - block, kinds);
            sum->last_block = block;
        }
    }
    return !sum->old || (at <= block_end && block_end <= sum->old_size);
}

/* Whether the old data fits the records and the room. Takes its values from `room`. */
static inline bool check_value_data(struct value_sum *sum)
{
    size_t old_values = 0;
    if (!walk_value_blocks(sum, &old_values) || old_values > sum->room)
        return false;
    sum->room -= old_values;
    return true;
}

static inline bool sum_value_data(struct value_sum *sum)
{
    if (!check_value_data(sum))
        return false;
    uint32_t *next_node = sum->scratch + sum->site_count;
    for (uint32_t n = sum->node_count; n-- > 1;) {
        uint32_t site = sum->nodes[n].site;
        if (sum->nodes[n].count && site < sum->site_count) {
            next_node[n] = sum->scratch[site];
            sum->scratch[site] = n;
        }
    }
    return walk_value_blocks(sum, NULL);
}
