/* The allocator "mimalloc-huge" of `hone tune --allocator`. */
#include "alloc/variant.h"

bool wants_huge_pages(char **environment)
{
    (void)environment;
    return true;
}
