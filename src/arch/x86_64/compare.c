/* Compares instructions, for identical code folding. */
#include "arch/x86_64/x86_64.h"

bool x86_same_but_for_distance(struct code a, struct code b)
{
    size_t field = x86_displacement_offset(a), rest = field + 4;
    return a.size == b.size && memcmp(a.bytes, b.bytes, field) == 0 &&
           memcmp(a.bytes + rest, b.bytes + rest, a.size - rest) == 0;
}
