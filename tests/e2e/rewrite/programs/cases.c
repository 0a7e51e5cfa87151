/* Switches and indirect calls with a few usual targets. The test input prefers the others. */
#include "part.h"

#define CASES(usual) \
    case 0: x += 3; break; \
    case 1: x ^= x >> 3; break; \
    usual: x = x * 5 + 1; break; \
    case 3: x -= kind << 4; /* fall through */ \
    case 4: x = ~x; break; \
    case 5: x = x << 7 | x >> 25; break; \
    case 6: x /= 3; break; \
    case 7: x *= x | 1; break; \
    case 8: x %= 1009; break; \
    case 10: x += x >> 11; break; \
    case 11: x ^= 0xf0f0; break; \
    case 12: x = -x / 7; break; \
    default: x += kind; break;

OPAQUE unsigned one_index(unsigned kind, unsigned x)
{
    switch (kind) { CASES(case 2) }
    HERE();
    return x;
}

OPAQUE unsigned several_indices(unsigned kind, unsigned x)
{
    switch (kind) { CASES(case 2: case 9: case 13) }
    HERE();
    return x + 1;
}

/* Without a PLT, the linker gives a call a prefix. The usual cases start with one, and with a jump
 * to a folded function. */
unsigned tally;
OPAQUE void bump(void) { tally++; }
OPAQUE unsigned twin_a(unsigned x) { return x * 17 + (x >> 9); }
OPAQUE unsigned twin_b(unsigned x) { return x * 17 + (x >> 9); }

OPAQUE unsigned starts_with_call(unsigned x, unsigned kind)
{
    HERE();
    switch (kind) {
    case 2: bump(); return 1;
    case 9: return twin_a(x);
    case 13: return twin_b(x);
    CASES(case 14)
    }
    return x;
}

OPAQUE static unsigned first(unsigned x) { return x * 3; }
OPAQUE static unsigned second(unsigned x) { return x ^ 77; }
OPAQUE static unsigned third(unsigned x) { return x - 1234; }
OPAQUE static unsigned fourth(unsigned x) { HERE(); return x >> 1; }
static unsigned (*volatile functions[])(unsigned) = {first, second, third, fourth};

OPAQUE unsigned three_targets(unsigned which, unsigned x) { return functions[which](x) + 1; }

void exercise(bool is_test)
{
    uint32_t seed = 1;
    unsigned sums[4] = {0};
    for (unsigned i = 0; i < 20000; i++) {
        unsigned choice = next_random(&seed), is_usual = !is_test && choice % 16 != 0;
        unsigned any = choice / 16 % 15;
        sums[0] = one_index(is_usual ? 2 : any, sums[0] + i);
        sums[1] = several_indices(!is_usual ? any : any % 2 ? 9 : 13, sums[1] + i);
        sums[2] = three_targets(is_usual ? (any > 7) + (any > 11) : any % 4, sums[2] + i);
        sums[3] += starts_with_call(i, !is_usual ? any : any < 9 ? 2 : any < 13 ? 13 : 9);
    }
    printf("%u %u %u %u %u\n", sums[0], sums[1], sums[2], sums[3], tally);
}
