/* The address map says which original address each byte of new code stands for. It is a list of
 * ranges, packed separately for each output fragment, in the section .hone.map:
 *
 *     "honemap", version (1 byte), then zstd frames, each after its length as ULEB128. They hold
 *     a record for each fragment:
 *         address, length of the rest                                  ULEB128
 *         ranges, each: size << 4 | inlined << 3 | kind                ULEB128
 *                       origin - the last range's end in the original  SLEB128
 *                       size - original size        SLEB128, unless the kind is RANGE_ADDED
 *                       return address - origin     SLEB128, if it is inlined */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "elf/image.h"

enum range_kind {
    RANGE_COPIED, /* byte for byte, except that the last instruction may have another length */
    RANGE_ADDED,  /* stands for no instruction, and leads on to `origin` */
    RANGE_TABLE_LOAD,
    RANGE_GUARD, /* compares the destination of the indirect jump or call at `origin` */
};

struct map_range {
    uint64_t address, origin;
    uint32_t size, original_size;
    enum range_kind kind;
    uint64_t return_to; /* in an inlined callee, the return address that is not stored yet; or 0 */
};
typedef VECTOR(struct map_range) map_range_vector;

/* `previous` starts zeroed. */
void pack_range(struct buffer *out, const struct map_range *previous,
                const struct map_range *range);

/* Most numbers in the map take one byte. */
__attribute__((always_inline)) static inline uint64_t unpack_number(struct cursor *in,
                                                                    bool is_signed)
{
    if (in->pos < in->size && in->data[in->pos] < 0x80) {
        uint8_t byte = in->data[in->pos++];
        return is_signed ? (uint64_t)sign_extend(byte, 7) : byte;
    }
    return is_signed ? (uint64_t)cursor_sleb(in) : cursor_uleb(in);
}

/* Before a fragment's first range, `previous` is zeroed but for the fragment's address. It may be
 * `range` itself. False at the end. */
__attribute__((always_inline)) static inline bool
unpack_range_after(struct cursor *in, const struct map_range *previous, struct map_range *range)
{
    if (cursor_left(in) == 0)
        return false;
    uint64_t head = unpack_number(in, false);
    uint64_t origin = previous->origin + previous->original_size + unpack_number(in, true);
    range->address = previous->address + previous->size;
    range->origin = origin;
    range->size = (uint32_t)(head >> 4);
    range->kind = (enum range_kind)(head & 7);
    range->original_size =
        range->kind == RANGE_ADDED ? 0 : range->size - (uint32_t)unpack_number(in, true);
    range->return_to = head & 8 ? origin + unpack_number(in, true) : 0;
    return !in->failed;
}

static inline bool unpack_range(struct cursor *in, struct map_range *range)
{
    return unpack_range_after(in, range, range);
}

/* The original address that a byte of the range stands for. */
static inline uint64_t range_origin_of(const struct map_range *range, uint64_t address)
{
    if (range->kind != RANGE_COPIED || range->original_size == 0)
        return range->origin;
    return range->origin + MINIMUM(address - range->address, range->original_size - 1U);
}

void address_map_add_fragment(struct buffer *records, uint64_t address, const uint8_t *ranges,
                              size_t size);
/* Takes the frames, each a compress_frame of records, and frees them. */
void address_map_write(struct buffer *frames, size_t count, struct buffer *section);

typedef VECTOR(struct cursor) map_frame_vector;

/* Finds the compressed frames, and checks their sizes for expand_checked_frame. */
bool address_map_open(const struct image *image, map_frame_vector *frames, struct error *err);
/* The packed ranges of the next record in an expanded frame. */
struct cursor address_map_next_fragment(struct cursor *records, uint64_t *address);
/* Sets the error, and returns false. */
bool address_map_is_damaged(const struct image *image, struct error *err);

/* Reads the ranges of all fragments, in the order of their addresses. */
bool address_map_read(const struct image *image, map_range_vector *ranges, struct error *err);
