// What a debugger shows at the marked lines must be the same in a copy.
#include "callees.h"
#include "part.h"

namespace shapes {

struct Box {
    unsigned width, height;
    unsigned area(unsigned scale) const;
};

static unsigned total;

OPAQUE unsigned leaf(unsigned value, const char *label)
{
    unsigned doubled = value * 2;
    HERE();
    total += doubled + label[0]; // BREAK
    return total;
}

static inline __attribute__((always_inline)) unsigned inner(unsigned seed, unsigned step)
{
    unsigned mixed = seed ^ step << 3;
    if (mixed % 3 == 0)
        mixed += leaf(mixed, "third"); // BREAK
    else
        mixed -= leaf(step, "other");
    return mixed + seed;
}

static inline __attribute__((always_inline)) unsigned outer(unsigned seed, unsigned count)
{
    unsigned sum = 0;
    for (unsigned step = 0; step < count; step++)
        sum += inner(seed + sum, step); // BREAK
    return sum;
}

__attribute__((cold)) OPAQUE void complain(unsigned code)
{
    total ^= code; // BREAK
}

OPAQUE unsigned Box::area(unsigned scale) const
{
    unsigned result = width * height;
    if (scale > 1000) {
        unsigned excess = scale - 1000;
        complain(excess);
    }
    if (width > 3003)
        result += leaf(scale, "untrained"); // BREAK
    switch (scale % 6) {
    case 0: result += outer(scale, 2); break;
    case 1: result *= 3; break; // BREAK
    case 2: result ^= leaf(result, "case"); break;
    case 3: result -= scale; break;
    case 4: result <<= 2; break;
    }
    return result + scale; // BREAK
}

OPAQUE unsigned tail(const Box &box, unsigned scale)
{
    return box.area(scale + 1);
}

} // namespace shapes

void exercise(bool is_test)
{
    unsigned sum = 0;
    for (unsigned round = 0; round < (is_test ? 8u : 3000u); round++) {
        shapes::Box box{is_test && round == 4 ? 5000 : round + 2, round % 7 + 1};
        sum += shapes::tail(box, is_test && round > 5 ? 1000 + round : round % 600); // BREAK
        sum += shapes::clamp(is_test && round == 6 ? 2000 : round % 900, 70); // BREAK
        sum ^= shapes::shape_for(round).side(round);
        sum += shapes::steps[round * 5 % 16](round);
        sum ^= sum >> 7; // BREAK
    }
    printf("%u\n", sum);
}
