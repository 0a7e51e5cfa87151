/* Signatures as a merged profile stores them. Hashes have fixed sizes, and the other numbers are
 * ULEB128, or SLEB128 where they may be negative:
 *
 *     ELF machine, function count
 *     each function: address - the last one's, size, hash (4), marks, name (4, if marked)
 *     each function that is marked to have details:
 *         sketch (32), anchor count, anchors (4 each)
 *         reference count, each: index - the function's own
 *         block count, successor count
 *         each block: address - the last one's end, size, last size (1), instructions, marks,
 *                     tokens (4), exact (2), loose (2), anchor (2, if marked),
 *                     callee - the function's own index (if marked),
 *                     successor count, each: index - the block's own, less 1 unless it is
 *                     positive; or 0 for none */
#include "profile/edges/signatures.h"

enum { HAS_NAME = 1, HAS_DETAILS = 2 };

/* The lowest bits of a block's marks are its exit. */
enum { EXIT_BITS = 7, INVERTED = 8, EMPTY = 16, JUMPS = 32, HAS_ANCHOR = 64, HAS_CALLEE = 128 };

enum { SMALLEST_FUNCTION = 7, SMALLEST_BLOCK = 14 };

/* Distances are shifted to leave 0 for NO_INDEX. */
enum { NO_SUCCESSOR = 0 };

static void write_block(const struct function_details *details, uint32_t index, uint32_t function,
                        struct buffer *out)
{
    const struct block_signature *block = &details->blocks[index];
    buffer_uleb(out, block->size);
    buffer_u8(out, block->last_size);
    buffer_uleb(out, block->insn_count);
    buffer_u8(out, (uint8_t)(block->exit | (block->is_inverted ? INVERTED : 0) |
                             (block->is_empty ? EMPTY : 0) | (block->jumps ? JUMPS : 0) |
                             (block->anchor ? HAS_ANCHOR : 0) |
                             (block->callee != NO_INDEX ? HAS_CALLEE : 0)));
    buffer_u32(out, block->tokens);
    buffer_u16(out, block->exact);
    buffer_u16(out, block->loose);
    if (block->anchor)
        buffer_u16(out, block->anchor);
    if (block->callee != NO_INDEX)
        buffer_sleb(out, (int64_t)block->callee - function);
    buffer_uleb(out, block->successor_count);
    for (uint32_t i = 0; i < block->successor_count; i++) {
        uint32_t successor = details->successors[block->first_successor + i];
        int64_t distance = (int64_t)successor - index;
        buffer_sleb(out, successor == NO_INDEX ? NO_SUCCESSOR : distance - (distance <= 0));
    }
}

static void write_details(const struct function_signature *function, uint32_t index,
                          struct buffer *out)
{
    const struct function_details *details = function->details;
    buffer_bytes(out, details->sketch, SKETCH_SIZE);
    buffer_uleb(out, details->anchor_count);
    for (uint32_t i = 0; i < details->anchor_count; i++)
        buffer_u32(out, details->anchors[i]);
    buffer_uleb(out, details->reference_count);
    for (uint32_t i = 0; i < details->reference_count; i++)
        buffer_sleb(out, (int64_t)details->references[i] - index);
    buffer_uleb(out, details->block_count);
    buffer_uleb(out, details->successor_count);
    uint64_t end = function->address;
    for (uint32_t i = 0; i < details->block_count; i++) {
        buffer_sleb(out, (int64_t)(details->blocks[i].address - end));
        write_block(details, i, index, out);
        end = details->blocks[i].address + details->blocks[i].size;
    }
}

void signatures_write(const struct signatures *signatures, struct buffer *out)
{
    const struct function_signature *functions = signatures->functions.items;
    buffer_uleb(out, signatures->elf_machine);
    buffer_uleb(out, signatures->functions.count);
    for (size_t i = 0; i < signatures->functions.count; i++) {
        buffer_uleb(out, functions[i].address - (i ? functions[i - 1].address : 0));
        buffer_uleb(out, functions[i].size);
        buffer_u32(out, functions[i].hash);
        buffer_u8(out, (uint8_t)((functions[i].name ? HAS_NAME : 0) |
                                 (functions[i].details ? HAS_DETAILS : 0)));
        if (functions[i].name)
            buffer_u32(out, functions[i].name);
    }
    for (uint32_t i = 0; i < signatures->functions.count; i++)
        if (functions[i].details)
            write_details(&functions[i], i, out);
}

/* 0 unless that many items of at least `item_size` bytes can follow. */
static uint32_t read_count(struct cursor *in, size_t item_size)
{
    uint64_t count = cursor_uleb(in);
    in->failed |= count > cursor_left(in) / item_size || count >= NO_INDEX;
    return in->failed ? 0 : (uint32_t)count;
}

static uint32_t checked_index(struct cursor *in, uint32_t base, int64_t distance, size_t limit)
{
    uint64_t index = base + (uint64_t)distance;
    in->failed |= index >= limit;
    return (uint32_t)index;
}

static void read_block(const struct signatures *signatures, uint32_t function, uint32_t index,
                       struct cursor *in)
{
    struct function_details *details = signatures->functions.items[function].details;
    struct block_signature *block = &details->blocks[index];
    block->size = (uint32_t)cursor_uleb(in);
    block->last_size = cursor_u8(in);
    block->insn_count = (uint16_t)cursor_uleb(in);
    uint8_t marks = cursor_u8(in);
    block->exit = marks & EXIT_BITS;
    block->is_inverted = marks & INVERTED;
    block->is_empty = marks & EMPTY;
    block->jumps = marks & JUMPS;
    block->tokens = cursor_u32(in);
    block->exact = cursor_u16(in);
    block->loose = cursor_u16(in);
    block->anchor = marks & HAS_ANCHOR ? cursor_u16(in) : 0;
    block->callee = marks & HAS_CALLEE
                        ? checked_index(in, function, cursor_sleb(in), signatures->functions.count)
                        : NO_INDEX;
    block->first_successor = index ? block[-1].first_successor + block[-1].successor_count : 0;
    block->successor_count = read_count(in, 1);
    in->failed |= block->exit >= SIGNATURE_EXIT_COUNT || block->last_size > block->size ||
                  block->successor_count > details->successor_count - block->first_successor ||
                  (block->exit != SIGNATURE_JUMPS_INDIRECTLY && block->successor_count != 2);
    for (uint32_t i = 0; i < block->successor_count && !in->failed; i++) {
        int64_t distance = cursor_sleb(in);
        details->successors[block->first_successor + i] =
            distance == NO_SUCCESSOR
                ? NO_INDEX
                : checked_index(in, index, distance + (distance < 0), details->block_count);
    }
}

static void read_details(struct signatures *signatures, uint32_t index, struct cursor *in)
{
    struct arena *arena = &signatures->arena;
    struct function_details *details = signatures->functions.items[index].details;
    cursor_copy(in, details->sketch, SKETCH_SIZE);
    details->anchor_count = read_count(in, sizeof(uint32_t));
    details->anchors = ARENA_ARRAY(arena, uint32_t, details->anchor_count);
    for (uint32_t i = 0; i < details->anchor_count; i++)
        details->anchors[i] = cursor_u32(in);
    details->reference_count = read_count(in, 1);
    details->references = ARENA_ARRAY(arena, uint32_t, details->reference_count);
    for (uint32_t i = 0; i < details->reference_count; i++)
        details->references[i] =
            checked_index(in, index, cursor_sleb(in), signatures->functions.count);
    details->block_count = read_count(in, SMALLEST_BLOCK);
    details->successor_count = read_count(in, 1);
    details->blocks = ARENA_ARRAY(arena, struct block_signature, details->block_count);
    details->successors = ARENA_ARRAY(arena, uint32_t, details->successor_count);
    uint64_t end = signatures->functions.items[index].address, successors = 0;
    for (uint32_t i = 0; i < details->block_count && !in->failed; i++) {
        details->blocks[i].address = end + (uint64_t)cursor_sleb(in);
        read_block(signatures, index, i, in);
        end = details->blocks[i].address + details->blocks[i].size;
        successors += details->blocks[i].successor_count;
    }
    in->failed |= successors != details->successor_count;
}

void signatures_read(struct signatures *signatures, struct cursor *in)
{
    signatures->elf_machine = (uint16_t)cursor_uleb(in);
    VECTOR_RESET(&signatures->functions, read_count(in, SMALLEST_FUNCTION));
    uint64_t last = 0;
    for (size_t i = 0; i < signatures->functions.count && !in->failed; i++) {
        struct function_signature *function = &signatures->functions.items[i];
        function->address = last + cursor_uleb(in);
        in->failed |= i > 0 && function->address <= last;
        last = function->address;
        function->size = (uint32_t)cursor_uleb(in);
        function->hash = cursor_u32(in);
        uint8_t marks = cursor_u8(in);
        function->name = marks & HAS_NAME ? cursor_u32(in) : 0;
        if (marks & HAS_DETAILS)
            function->details = ARENA_ARRAY(&signatures->arena, struct function_details, 1);
    }
    for (uint32_t i = 0; i < signatures->functions.count && !in->failed; i++)
        if (signatures->functions.items[i].details)
            read_details(signatures, i, in);
}
