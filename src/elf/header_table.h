/* Finds a place for a longer table of program headers that takes no room from the input. */
#pragma once
#include "elf/image.h"

struct header_table {
    uint64_t address, offset;
    uint64_t size; /* with room for a few more headers */
    /* Zeros lead up to the table. They extend the input's PT_LOAD with this index, or are a segment
     * of their own behind it if `padding_alignment` is not 0. */
    uint32_t previous_segment;
    uint64_t padding, padding_alignment;
    /* The index of the input's PT_LOAD that grows downwards to hold the table. With 0, the table is
     * a segment of its own. */
    uint32_t extended_segment;
    /* The input's file offsets from `first_shifted` on grow by `shift`. */
    uint64_t first_shifted, shift;
};

/* `header_count` leaves out the at most two segments that the table itself needs. */
struct header_table place_header_table(const struct image *input, uint32_t header_count,
                                       uint32_t page_size);

/* Where a loaded byte of the input file lies in the output file. */
static inline uint64_t shifted_offset(const struct header_table *table, uint64_t input_offset)
{
    return input_offset + (input_offset >= table->first_shifted ? table->shift : 0);
}
