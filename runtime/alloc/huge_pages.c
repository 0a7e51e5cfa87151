#include "huge_pages.h"

#include "store/system.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

bool is_known_region[REGION_COUNT];

void remember_region(const void *block)
{
    uintptr_t region = ((uintptr_t)block >> REGION_BITS) % REGION_COUNT;
    __atomic_store_n(&is_known_region[region], region != 0, __ATOMIC_RELAXED);
}

void advise_range(uintptr_t start, uintptr_t end)
{
    start &= -getauxval(AT_PAGESZ);
    SYSTEM_CALL(SYS_madvise, start, end - start, MADV_HUGEPAGE);
}

void advise_region(const void *block)
{
    uintptr_t start = (uintptr_t)block & -(uintptr_t)REGION_SIZE;
    advise_range(start, start + REGION_SIZE);
}
