#include "accesses.h"

#include "addresses.h"
#include "file.h"
#include "store/memory.h"
#include "tables.h"

#include <sys/mman.h>

uintptr_t __memprof_shadow_memory_dynamic_address;
bool accesses_are_counted;

/* Objects built with -memprof-histogram define this as true. */
extern const bool __memprof_histogram __attribute__((weak, visibility("default")));

enum { SCALE = 8, RANGE_GROUP_BITS = 14 };
#define ALL_COUNTERS_SIZE ((UINT64_C(1) << ADDRESS_BITS) / SCALE)

static bool counters_are_bytes;
static bool has_mapped_counters; /* in a child that has not left it, the parent has */

static uint8_t *counters_of(uintptr_t address)
{
    return (uint8_t *)__memprof_shadow_memory_dynamic_address +
           address / ACCESS_GRANULE * (ACCESS_GRANULE / SCALE);
}

static size_t counters_size(size_t size)
{
    return round_up(size, ACCESS_GRANULE) / SCALE;
}

static long map_scratch(uintptr_t address)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    long result =
        SYSTEM_CALL(CALL_MMAP, address, ALL_COUNTERS_SIZE, PROT_READ | PROT_WRITE, flags, -1);
    if (result >= 0) {
        SYSTEM_CALL(CALL_MADVISE, result, ALL_COUNTERS_SIZE, MADV_DONTDUMP);
        SYSTEM_CALL(CALL_MADVISE, result, ALL_COUNTERS_SIZE, MADV_NOHUGEPAGE);
    }
    return result;
}

void __memprof_init(void)
{
    if (accesses_are_counted)
        return;
    long counters = map_scratch(0);
    if (counters < 0) {
        /* The instrumented code would fault at its first access. */
        file_warn("-fmemory-profile needs terabytes of address space", (int)counters,
                  "lift ulimit -v, and allow overcommitting");
        SYSTEM_CALL(CALL_EXIT_GROUP, 1);
    }
    __memprof_shadow_memory_dynamic_address = (uintptr_t)counters;
    counters_are_bytes = &__memprof_histogram && __memprof_histogram;
    __atomic_store_n(&accesses_are_counted, true, __ATOMIC_RELEASE);
}

void __memprof_version_mismatch_check_v1(void)
{
}

void __memprof_record_access(const volatile void *address)
{
    if (!accesses_are_counted)
        return;
    if (counters_are_bytes) {
        uint8_t *counter = counters_of(0) + (uintptr_t)address / SCALE;
        if (*counter < UINT8_MAX)
            ++*counter;
    } else {
        ++*(uint64_t *)counters_of((uintptr_t)address);
    }
}

/* What -memprof-use-callbacks calls. */
#define ACCESS_CALLBACK(name)                        \
    EXPORTED void name(const volatile void *address) \
        __attribute__((alias("__memprof_record_access")))
ACCESS_CALLBACK(__memprof_load);
ACCESS_CALLBACK(__memprof_store);
ACCESS_CALLBACK(__memprof_hist_load);
ACCESS_CALLBACK(__memprof_hist_store);
ACCESS_CALLBACK(__memprof_record_access_hist);

void __memprof_record_access_range(const volatile void *address, size_t size)
{
    if (!accesses_are_counted)
        return;
    for (uintptr_t at = (uintptr_t)address, end = at + size; at < end;) {
        uintptr_t next = counters_are_bytes ? at + 1 : (at | (ACCESS_GRANULE - 1)) + 1;
        uint64_t words = ((next < end ? next : end) - at + 7) / 8;
        if (counters_are_bytes)
            __memprof_record_access((const void *)at);
        else
            *(uint64_t *)counters_of(at) += words;
        at += 8 * words;
    }
}

EXPORTED void __memprof_record_access_range_hist(const volatile void *address, size_t size)
    __attribute__((alias("__memprof_record_access_range")));

static uint8_t *range_flag(uintptr_t range, bool make)
{
    const size_t group_count = (UINT64_C(1) << ADDRESS_BITS) / COUNTED_RANGE >> RANGE_GROUP_BITS;
    if (make && !process->counted_ranges)
        process->counted_ranges = take_pages(group_count * sizeof(uint8_t *));
    if (!process->counted_ranges)
        return NULL;
    uint8_t **group = &process->counted_ranges[range >> RANGE_GROUP_BITS];
    if (make && !*group)
        *group = take_pages(1 << RANGE_GROUP_BITS);
    return *group ? *group + range % (1 << RANGE_GROUP_BITS) : NULL;
}

/* If the file cannot grow the counters stay scratch, which serves all but blocks that stay live. */
static void map_range(uintptr_t range)
{
    spin_lock(&process->lock);
    uint8_t *flag = range_flag(range, true);
    if (flag && !*flag) {
        has_mapped_counters = true;
        process->record->flags |=
            PROCESS_COUNTS_ACCESSES | (counters_are_bytes ? PROCESS_BYTE_COUNTERS : 0);
        tables_add_extent(EXTENT_COUNTERS, range * COUNTED_RANGE, COUNTED_RANGE / SCALE,
                          counters_of(range * COUNTED_RANGE));
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}

bool accesses_start(uintptr_t address, size_t size)
{
    if (address + size >= UINT64_C(1) << ADDRESS_BITS)
        return false;
    for (uintptr_t at = address, end = address + size; at < end;) {
        uintptr_t range = at / COUNTED_RANGE, next = (range + 1) * COUNTED_RANGE;
        const uint8_t *flag = range_flag(range, false);
        if (!flag || !__atomic_load_n(flag, __ATOMIC_ACQUIRE))
            map_range(range);
        /* Reading first keeps pages that the program never touched clean. */
        uint64_t *counters = (uint64_t *)counters_of(at);
        for (size_t i = 0, count = counters_size((next < end ? next : end) - at) / 8; i < count;
             i++)
            if (counters[i])
                counters[i] = 0;
        at = next;
    }
    return true;
}

uint64_t accesses_sum(uintptr_t address, size_t size)
{
    return sum_counters(counters_of(address), counters_size(size), counters_are_bytes);
}

void accesses_leave_parent(void)
{
    if (has_mapped_counters) {
        map_scratch(__memprof_shadow_memory_dynamic_address);
        has_mapped_counters = false;
    }
}
