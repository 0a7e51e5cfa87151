#include "mimalloc_calls.h"

bool has_mimalloc(void)
{
#define AND_IS_DEFINED(name) &&name
    return true FOR_EACH_MIMALLOC_CALL(AND_IS_DEFINED);
}
