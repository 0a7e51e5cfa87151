#pragma once

namespace shapes
{

struct Shape {
    virtual unsigned side(unsigned scale) const = 0;
};

const Shape &shape_for(unsigned round);
unsigned clamp(unsigned value, unsigned limit);

} // namespace shapes
