// Small functions that hone inlines or promotes, in a unit of their own.
#include "callees.h"

#define KEPT __attribute__((noinline))

namespace shapes {

static volatile unsigned overflows;

static inline __attribute__((always_inline)) unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

KEPT static unsigned overflow(unsigned value)
{
    overflows = overflows + value; // BREAK
    return overflows;
}

KEPT unsigned clamp(unsigned value, unsigned limit)
{
    if (value > 1000)
        return overflow(value) + limit;
    unsigned tripled = value * 3;
    return smaller(tripled, limit) + value; // BREAK
}

struct Square : Shape {
    unsigned length = 5;
    unsigned side(unsigned scale) const override;
};

struct Circle : Shape {
    unsigned radius = 2;
    unsigned side(unsigned scale) const override;
};

unsigned Square::side(unsigned scale) const
{
    return length * scale + 11;
}

unsigned Circle::side(unsigned scale) const
{
    return radius * 6 - scale; // BREAK
}

const Shape &shape_for(unsigned round)
{
    static const Square square;
    static const Circle circle;
    if (round % 4 == 3)
        return circle;
    return square;
}

} // namespace shapes
