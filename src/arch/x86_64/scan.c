/* Finds what could be a reference at any byte of code, wherever instructions may start. */
#include "arch/x86_64/byte_search.h"
#include "arch/x86_64/x86_64.h"

enum { STRIDE = 64, LONG_FORM_SIZE = 5 };

struct scan {
    struct code code;
    uint64_t low, high;
    void (*found)(void *context, uint64_t from, uint64_t to);
    void *context;
};

static inline void report(const struct scan *s, size_t at, uint64_t to)
{
    if (to - s->low < s->high - s->low)
        s->found(s->context, s->code.address + at, to);
}

static inline uint64_t long_target(const struct scan *s, size_t at)
{
    return s->code.address + at + LONG_FORM_SIZE +
           (uint64_t)(int32_t)load_u32(s->code.bytes + at + 1);
}

static inline void report_operand(const struct scan *s, size_t at)
{
    uint64_t to = long_target(s, at);
    if (to - s->low >= s->high - s->low)
        return;
    report(s, at, to);
    /* A read has a width, and an immediate may follow the displacement. */
    for (unsigned extra = 1; (at == 0 || s->code.bytes[at - 1] != 0x8d) && extra <= 4; extra++)
        report(s, at, to + extra);
}

/* A bit for each byte of a stride that may be the last before a displacement. */
struct matches {
    uint64_t short_branches, long_branches, operands;
};

/* Reads the byte before `bytes` too. */
static inline struct matches match_stride(const uint8_t *bytes)
{
    struct matches m = {0};
    for (unsigned at = 0; at < STRIDE; at += LANES) {
        byte_lanes byte = load_lanes(bytes + at), before = load_lanes(bytes + at - 1);
        m.short_branches |=
            lane_bits(lanes_matching(byte, 0xf0, 0x70) | lanes_matching(byte, 0xff, 0xeb) |
                      lanes_matching(byte, 0xfc, 0xe0))
            << at;
        m.long_branches |=
            lane_bits(lanes_matching(byte, 0xfe, 0xe8) |
                      (lanes_matching(before, 0xff, 0x0f) & lanes_matching(byte, 0xf0, 0x80)) |
                      (lanes_matching(before, 0xff, 0xc7) & lanes_matching(byte, 0xff, 0xf8)))
            << at;
        m.operands |= lane_bits(lanes_matching(byte, 0xc7, 5)) << at;
    }
    return m;
}

/* Of the first `left` bytes, those that start `size` bytes. */
static uint64_t bits_with_room(size_t left, size_t size)
{
    return left < size ? 0 : UINT64_MAX >> (STRIDE - MINIMUM(left - size + 1, STRIDE));
}

/* The first and the last stride have no bytes to read on one side. */
static struct matches match_edge(struct code code, size_t start)
{
    uint8_t padded[1 + STRIDE] = {start ? code.bytes[start - 1] : 0};
    size_t left = code.size - start;
    memcpy(padded + 1, code.bytes + start, MINIMUM(left, STRIDE));
    struct matches m = match_stride(padded + 1);
    return (struct matches){m.short_branches & bits_with_room(left, 2),
                            m.long_branches & bits_with_room(left, LONG_FORM_SIZE),
                            m.operands & bits_with_room(left, LONG_FORM_SIZE)};
}

void x86_scan(struct code code, bool has_absolute_addresses, uint64_t low, uint64_t high,
              void (*found)(void *context, uint64_t from, uint64_t to), void *context)
{
    const struct scan s = {code, low, high, found, context};
    for (size_t start = 0; start < code.size; start += STRIDE) {
        struct matches m = start > 0 && code.size - start >= STRIDE + LONG_FORM_SIZE
                               ? match_stride(code.bytes + start)
                               : match_edge(code, start);
        for (; m.short_branches; m.short_branches &= m.short_branches - 1) {
            size_t at = start + (size_t)__builtin_ctzll(m.short_branches);
            report(&s, at, code.address + at + 2 + (uint64_t)(int8_t)code.bytes[at + 1]);
        }
        for (; m.long_branches; m.long_branches &= m.long_branches - 1) {
            size_t at = start + (size_t)__builtin_ctzll(m.long_branches);
            report(&s, at, long_target(&s, at));
        }
        for (; m.operands; m.operands &= m.operands - 1)
            report_operand(&s, start + (size_t)__builtin_ctzll(m.operands));
    }
    for (size_t at = 0; has_absolute_addresses && at + LONG_FORM_SIZE <= code.size; at++)
        report(&s, at, load_u32(code.bytes + at + 1));
}
