/* Numbers in base 10 or 16. Each function returns where the digits end. */
#pragma once
#include "base/bytes.h"

static const char *read_long_number(const char *at, const char *end, unsigned base,
                                    uint64_t *number)
{
    for (*number = 0; at < end; at++) {
        unsigned digit = (unsigned)*at - '0', letter = ((unsigned)*at | 0x20) - 'a';
        if (digit >= 10 && (base == 10 || letter >= 6))
            break;
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit < 10 ? digit : letter + 10, number))
            return NULL;
    }
    return at;
}

#define IN_EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The top bit of each byte that lies in [low, high], up to the first byte that is not ASCII. */
static inline uint64_t bytes_within(uint64_t word, unsigned low, unsigned high)
{
    return (word + IN_EACH_BYTE(0x80 - low)) & ~(word + IN_EACH_BYTE(0x7f - high)) & ~word &
           IN_EACH_BYTE(0x80);
}

/* For one to seven digits, else NULL. It works on eight bytes at once, because the lengths
 * of numbers defeat the branch predictor. */
static inline const char *read_short_number(const char *at, const char *end, unsigned base,
                                            uint64_t *number)
{
    if (end - at < 8)
        return NULL;
    uint64_t word = load_u64(at);
    uint64_t letters = base == 16 ? bytes_within(word | IN_EACH_BYTE(0x20), 'a', 'f') : 0;
    uint64_t others = ~(bytes_within(word, '0', '9') | letters) & IN_EACH_BYTE(0x80);
    unsigned length = others ? (unsigned)__builtin_ctzll(others) / 8 : 0;
    if (length == 0)
        return NULL;
    word = ((word & IN_EACH_BYTE(0x0f)) + (letters >> 7) * 9) << (64 - 8 * length);
    word = (word * base + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * base * base + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = (word * base * base * base * base + (word >> 32)) & UINT32_MAX;
    return at + length;
}

/* NULL if the number does not fit. The bytes from `end` to `readable_end` start with no digit. */
__attribute__((always_inline)) static inline const char *
read_number(const char *at, const char *end, const char *readable_end, unsigned base,
            uint64_t *number)
{
    return read_short_number(at, readable_end, base, number)
               ?: read_long_number(at, end, base, number);
}
