/* A pool file, as its writers and readers share it. Everything is little-endian.
 *
 *     0              struct pool_header
 *     64             the head: constant bytes that the runtime chose
 *     slots_offset   slot_count slots, slot_stride apart: a struct pool_slot, then the counts
 *
 * A slot belongs to one process at a time and keeps the counts of all that had it, so the profile
 * is the sum of the slots. Bytes after the last slot are a slot being added; ignore them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define POOL_MAGIC UINT64_C(0x6c6f6f70656e6f68) /* "honepool" */

enum {
    POOL_VERSION = 1,
    POOL_ALIGNMENT = 65536, /* the largest page size */
};

struct pool_header {
    uint64_t magic;
    uint32_t version;
    uint32_t unused;
    uint64_t head_size;
    uint64_t slots_offset;
    uint64_t slot_size; /* with its struct pool_slot */
    uint64_t slot_stride;
    uint64_t slot_count; /* raised only after the file has grown */
    uint64_t reserved;
};

struct pool_slot {
    uint64_t started, finished; /* processes; the rest were killed, or are still running */
    uint32_t owner;             /* the process id of an unfinished owner, or 0 */
    uint32_t is_program;        /* in an LLVM profile: the module is known to be an executable */
    uint64_t sharers;           /* forked children that counted here, beside the owner */
    uint64_t reserved[4];
};

_Static_assert(sizeof(struct pool_header) == 64 && sizeof(struct pool_slot) == 64, "file layout");

static inline uint64_t pool_slot_offset(const struct pool_header *header, uint64_t index)
{
    return header->slots_offset + index * header->slot_stride;
}

/* Whether the fields agree with each other. */
static inline bool pool_header_is_sound(const struct pool_header *header)
{
    return header->slots_offset >= sizeof *header &&
           header->head_size <= header->slots_offset - sizeof *header &&
           header->slot_size >= sizeof(struct pool_slot) &&
           header->slot_size <= header->slot_stride && header->slot_count > 0 &&
           (header->slots_offset | header->slot_stride) % POOL_ALIGNMENT == 0;
}

/* Whether a file with this sound header has lost its end. */
static inline bool pool_is_cut(const struct pool_header *header, uint64_t file_size)
{
    return file_size < header->slots_offset ||
           (file_size - header->slots_offset) / header->slot_stride < header->slot_count;
}
