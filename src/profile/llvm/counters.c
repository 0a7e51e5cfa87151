#include "profile/llvm/counters.h"

#include "base/bytes.h"

/* The loader picks among the clones. Every AArch64 processor has NEON. gcc instruments the
 * resolver for ThreadSanitizer, whose runtime has not started by then. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

/* Inner loops of a fixed length are vectorized even at -O2. */
enum { LANES = 32 };

VECTORIZED static uint64_t unite(const uint8_t *from, size_t count)
{
    uint64_t lanes[LANES] = {0}, bits = 0;
    for (; count >= LANES; count -= LANES, from += 8 * LANES)
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++)
            lanes[i] |= load_u64(from + 8 * i);
    for (size_t i = 0; i < LANES; i++)
        bits |= lanes[i] | (i < count ? load_u64(from + 8 * i) : 0);
    return bits;
}

VECTORIZED static void add(uint64_t *restrict sums, const uint8_t *restrict from, size_t count)
{
    for (; count >= LANES; count -= LANES, sums += LANES, from += 8 * LANES)
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++)
            sums[i] += load_u64(from + 8 * i);
    for (size_t i = 0; i < count; i++)
        sums[i] += load_u64(from + 8 * i);
}

VECTORIZED static void add_reached(uint64_t *restrict sums, const uint8_t *restrict from,
                                   size_t count)
{
    for (; count >= LANES; count -= LANES, sums += LANES, from += LANES)
        for (size_t i = 0; i < LANES; i++)
            sums[i] += from[i] == 0;
    for (size_t i = 0; i < count; i++)
        sums[i] += from[i] == 0;
}

/* Clang 14 gives a cloned function no symbol that other files could call, hence these three. */

uint64_t counters_union(const uint8_t *from, size_t count)
{
    return unite(from, count);
}

void counters_add(uint64_t *restrict sums, const uint8_t *restrict from, size_t count)
{
    add(sums, from, count);
}

void counters_add_reached(uint64_t *restrict sums, const uint8_t *restrict from, size_t count)
{
    add_reached(sums, from, count);
}
