#include "jit/alias.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <sys/mman.h>

enum {
    GRANULE = 64 << 10, /* the largest page size, and the lowest address that may be mapped */
    REGION_SIZE = 16 << 20,
    PREFERRED_DISTANCE = 1 << 30, /* leaves the region in reach of code on both sides of this */
    REACH = INT32_MAX,
    PROBES = 64,
};

struct region {
    uint64_t start, next, end;
};

static bool reserve_at(uint64_t address, uint64_t size)
{
    void *got = mmap((void *)address, size, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    /* An old kernel takes the address as a hint. */
    if (got != MAP_FAILED && got != (void *)address)
        munmap(got, size);
    return got == (void *)address;
}

static uint64_t reserve_below(uint64_t code, uint64_t size)
{
    if (code < GRANULE + size || size > PREFERRED_DISTANCE)
        return 0;
    uint64_t lowest = code > PREFERRED_DISTANCE + GRANULE ? code - PREFERRED_DISTANCE : GRANULE;
    uint64_t step = (code - size - lowest) / PROBES;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        uint64_t address = (lowest + probe * step) / GRANULE * GRANULE;
        if (reserve_at(address, size))
            return address;
    }
    return 0;
}

uint64_t alias_allocate(struct aliases *aliases, uint64_t code, uint64_t size)
{
    size = align_up(size, 16);
    for (size_t i = FALLIBLE_COUNT(&aliases->regions, struct region); i-- > 0;) {
        struct region *region = &FALLIBLE_ITEMS(&aliases->regions, struct region)[i];
        if (region->end <= code && code + size - region->next < REACH &&
            region->end - region->next >= size) {
            region->next += size;
            return region->next - size;
        }
    }
    for (uint64_t wanted = REGION_SIZE; wanted >= GRANULE; wanted /= 16) {
        uint64_t length = MAXIMUM(wanted, align_up(size, GRANULE));
        uint64_t start = reserve_below(code, length);
        if (!start)
            continue;
        aliases->regions.failed = false;
        FALLIBLE_PUSH(&aliases->regions, struct region, start, start + size, start + length);
        return start;
    }
    return 0;
}

void aliases_free(struct aliases *aliases)
{
    /* The regions stay reserved: the dump still gives them to functions that may go on running. */
    fallible_free(&aliases->regions);
}
