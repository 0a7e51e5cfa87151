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

template <unsigned N> unsigned step(unsigned value)
{
    return value * (2 * N + 3) + N;
}

unsigned (*const steps[16])(unsigned) = {step<0>, step<0>, step<0>, step<0>, step<0>, step<0>, step<1>, step<2>,
                                         step<3>, step<4>, step<5>, step<6>, step<7>, step<8>, step<9>, step<10>};

const Shape &shape_for(unsigned round)
{
    static const Square square;
    static const Circle circle;
    if (round % 4 == 3)
        return circle;
    return square;
}

} // namespace shapes
