/* The map from new code back to the original, as runs. Each piece's runs are packed on their own,
 * and the section .hone.map holds those of all pieces:
 *
 *     "honemap", version (1 byte), then zstd frames, each after its length as ULEB128. They hold
 *     a record for each piece:
 *         address, length of the rest            ULEB128
 *         runs, each: size << 4 | inlined << 3 | kind                  ULEB128
 *                     origin - the last run's end in the original      SLEB128
 *                     size - original size       SLEB128, unless the kind is RUN_ADDED
 *                     return address - origin    SLEB128, if it is inlined */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "elf/image.h"

enum run_kind {
    RUN_COPIED, /* byte for byte, except that the last instruction may have another length */
    RUN_ADDED,  /* stands for no instruction, and leads on to `origin` */
    RUN_TABLE_LOAD,
    RUN_GUESS, /* compares the destination of the indirect jump or call at `origin` */
};

struct run {
    uint64_t address, origin;
    uint32_t size, original_size;
    enum run_kind kind;
    uint64_t return_to; /* as in an op */
};
typedef VECTOR(struct run) run_vector;

/* `previous` starts zeroed. */
void pack_run(struct buffer *out, const struct run *previous, const struct run *run);

/* Moves `run` on to the next; it starts zeroed but for the piece's address. False at the end. */
static inline bool unpack_run(struct cursor *in, struct run *run)
{
    if (cursor_left(in) == 0)
        return false;
    uint64_t head = cursor_uleb(in);
    run->address += run->size;
    run->origin += run->original_size + (uint64_t)cursor_sleb(in);
    run->size = (uint32_t)(head >> 4);
    run->kind = (enum run_kind)(head & 7);
    run->original_size = run->kind == RUN_ADDED ? 0 : run->size - (uint32_t)cursor_sleb(in);
    run->return_to = head & 8 ? run->origin + (uint64_t)cursor_sleb(in) : 0;
    return !in->failed;
}

/* The original address that a byte of the run stands for. */
static inline uint64_t run_origin_of(const struct run *run, uint64_t address)
{
    if (run->kind != RUN_COPIED || run->original_size == 0)
        return run->origin;
    return run->origin + MINIMUM(address - run->address, run->original_size - 1U);
}

void address_map_add_piece(struct buffer *records, uint64_t address, const uint8_t *runs,
                           size_t size);
/* Takes the frames, each a compress_frame of records, and frees them. */
void address_map_write(struct buffer *frames, size_t count, struct buffer *section);

/* Reads the runs of all pieces, in the order of their addresses. */
bool address_map_read(const struct image *image, run_vector *runs, struct error *err);
