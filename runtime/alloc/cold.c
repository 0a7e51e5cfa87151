#include "cold.h"

#include "mimalloc_calls.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* Each thread takes a whole segment, so a small machine needs more addresses than it has memory. */
static const uint64_t SMALLEST_RESERVATION = (uint64_t)8 << 30;
enum { SHARE_OF_ADDRESS_LIMIT = 8 };

/* mimalloc searches all its memory before it fails, so a thread does not soon ask again. */
enum { BLOCKS_BETWEEN_ATTEMPTS = 4096 };

enum arena_state { ARENA_UNTRIED, ARENA_UNAVAILABLE, ARENA_READY };

static struct {
    enum arena_state state;
    mi_arena_id_t id;
    uintptr_t start, size;
} arena;

THREAD_LOCAL bool next_block_is_cold;
static THREAD_LOCAL mi_heap_t *heap; /* a heap serves only the thread that made it */
static THREAD_LOCAL uint32_t blocks_until_attempt;

/* A heap is bound to one arena, which cannot grow. So it gets addresses for all of the memory. */
static size_t reservation_size(void)
{
    struct sysinfo system;
    struct rlimit limit;
    uint64_t size = SMALLEST_RESERVATION;
    if (sysinfo(&system) == 0 && (system.totalram + system.totalswap) * system.mem_unit > size)
        size = (system.totalram + system.totalswap) * system.mem_unit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / SHARE_OF_ADDRESS_LIMIT < size)
        size = limit.rlim_cur / SHARE_OF_ADDRESS_LIMIT;
    return size & -(uint64_t)SEGMENT_SIZE;
}

static bool reserve_arena(void)
{
    size_t size = reservation_size(), mapped = size + SEGMENT_SIZE;
    void *memory =
        size ? mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
             : MAP_FAILED;
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, mapped, MADV_NOHUGEPAGE);
    uintptr_t start = ((uintptr_t)memory + SEGMENT_SIZE - 1) & -(uintptr_t)SEGMENT_SIZE;
    const bool is_committed = false, is_large = false, is_zero = true, is_exclusive = true;
    const int any_node = -1;
    if (!mi_manage_os_memory_ex((void *)start, size, is_committed, is_large, is_zero, any_node,
                                is_exclusive, &arena.id)) {
        munmap(memory, mapped);
        return false;
    }
    arena.start = start;
    arena.size = size;
    return true;
}

static bool is_ready(void)
{
    return __atomic_load_n(&arena.state, __ATOMIC_ACQUIRE) == ARENA_READY;
}

/* Other threads do not wait for the first one; their blocks are ordinary meanwhile. */
static bool prepare_arena(void)
{
    enum arena_state untried = ARENA_UNTRIED;
    if (__atomic_compare_exchange_n(&arena.state, &untried, ARENA_UNAVAILABLE, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
        reserve_arena())
        __atomic_store_n(&arena.state, ARENA_READY, __ATOMIC_RELEASE);
    return is_ready();
}

void *cold_allocate(size_t size, size_t alignment)
{
    if (blocks_until_attempt > 0) {
        blocks_until_attempt--;
        return NULL;
    }
    if (!heap && (!prepare_arena() || !(heap = mi_heap_new_in_arena(arena.id))))
        return NULL;
    if (size > arena.size || alignment >= SEGMENT_SIZE / 2)
        return NULL;
    void *block = alignment ? mi_heap_malloc_aligned_at(heap, size, alignment, 0)
                            : mi_heap_malloc(heap, size);
    if (!block)
        blocks_until_attempt = BLOCKS_BETWEEN_ATTEMPTS;
    return block;
}

void cold_forget_thread(void)
{
    heap = NULL;
}

bool cold_arena_holds(const void *block)
{
    return is_ready() && (uintptr_t)block - arena.start < arena.size;
}
