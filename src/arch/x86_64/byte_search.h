/* Tests 16 bytes at once, with the compiler's vectors, so that it works on any host. */
#pragma once
#include <stdint.h>
#include <string.h>

enum { LANES = 16 };
typedef uint8_t byte_lanes __attribute__((vector_size(LANES)));

static inline byte_lanes load_lanes(const uint8_t *bytes)
{
    byte_lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

/* All ones in each lane whose bits under `mask` are `value`. */
static inline byte_lanes lanes_matching(byte_lanes lanes, uint8_t mask, uint8_t value)
{
    return (byte_lanes)((lanes & mask) == value);
}

/* A bit for each lane of a result of lanes_matching. */
static inline uint64_t lane_bits(byte_lanes matches)
{
    const uint64_t one_bit_each = 0x8040201008040201, sum_of_bytes = 0x0101010101010101;
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    return (halves[0] & one_bit_each) * sum_of_bytes >> 56 |
           (halves[1] & one_bit_each) * sum_of_bytes >> 56 << 8;
}
