/* Compares instructions, for identical code folding. */
#include "arch/aarch64/aarch64.h"

bool a64_same_but_for_distance(struct code a, struct code b)
{
    uint32_t first = word_at(a, 0),
             distance = is_adr(first) || is_adrp(first) ? 0x60ffffe0 : 0xffffe0;
    return a.size == b.size && !((first ^ word_at(b, 0)) & ~distance);
}
