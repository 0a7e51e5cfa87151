#pragma once

namespace shapes
{

struct Shape {
    virtual unsigned side(unsigned scale) const = 0;
};

const Shape &shape_for(unsigned round);
extern unsigned (*const steps[16])(unsigned); // none of them is the usual one
unsigned clamp(unsigned value, unsigned limit);

} // namespace shapes
