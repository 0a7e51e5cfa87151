/* A seeded generator (SplitMix64) and the bit mixer that it is built on. */
#pragma once
#include <stdint.h>

static inline uint64_t mix_bits(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

static inline uint64_t random_next(uint64_t *state)
{
    return mix_bits(*state += 0x9e3779b97f4a7c15);
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(((random_next(state) >> 32) * limit) >> 32);
}
