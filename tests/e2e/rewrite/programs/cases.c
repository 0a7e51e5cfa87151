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

OPAQUE static unsigned first(unsigned x) { return x * 3; }
OPAQUE static unsigned second(unsigned x) { return x ^ 77; }
OPAQUE static unsigned third(unsigned x) { return x - 1234; }
OPAQUE static unsigned fourth(unsigned x) { HERE(); return x >> 1; }
static unsigned (*volatile functions[])(unsigned) = {first, second, third, fourth};

OPAQUE unsigned three_targets(unsigned which, unsigned x) { return functions[which](x) + 1; }

void exercise(bool is_test)
{
    uint32_t seed = 1;
    unsigned sums[3] = {0};
    for (unsigned i = 0; i < 20000; i++) {
        unsigned choice = next_random(&seed), is_usual = !is_test && choice % 16 != 0;
        unsigned any = choice / 16 % 15;
        sums[0] = one_index(is_usual ? 2 : any, sums[0] + i);
        sums[1] = several_indices(!is_usual ? any : any % 2 ? 9 : 13, sums[1] + i);
        sums[2] = three_targets(is_usual ? (any > 7) + (any > 11) : any % 4, sums[2] + i);
    }
    printf("%u %u %u\n", sums[0], sums[1], sums[2]);
}
