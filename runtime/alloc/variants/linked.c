/* libhone-alloc.so.1, for linking and preloading. */
#include "alloc/variant.h"

#include <string.h>

bool wants_huge_pages(char **environment)
{
    for (; environment && *environment; environment++)
        if (strcmp(*environment, "HONE_ALLOC_HUGE_PAGES=0") == 0)
            return false;
    return true;
}
