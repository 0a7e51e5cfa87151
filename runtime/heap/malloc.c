/* malloc and its relatives.
 *
 * Blocks are the allocator's own, unless accesses are counted. Then each must have its counters to
 * itself, so it is placed on a granule inside a larger one. The word for its address has the
 * distance between the two, and the block's number. */
#include "accesses.h"
#include "addresses.h"
#include "allocator.h"
#include "blocks.h"
#include "process.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { NATURAL_ALIGNMENT = 16, SHIFT_BITS = 2 };

uint32_t *address_leaves[(UINT64_C(1) << ADDRESS_BITS) >> LEAF_BITS];

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
    size_t (*usable_size)(void *);
    bool is_libc;
    size_t least_size; /* that keeps blocks BLOCK_SPACING apart */
    uintptr_t loader_start, loader_size;
} real;

/* Above 0 inside the allocator or this library. Calls from there, or from a signal handler that has
 * interrupted them, are passed on unrecorded. */
static __thread __attribute__((tls_model("initial-exec"))) unsigned nesting;

void *find_symbol(void *handle, const char *name)
{
    int old_errno = errno;
    nesting++;
    void *symbol = dlsym(handle, name);
    while (!symbol && dlerror())
        continue;
    nesting--;
    errno = old_errno;
    return symbol;
}

static void *module_of(void *address)
{
    struct dl_find_object found;
    return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* glibc's dlsym does not allocate when it succeeds. */
static void find_allocator(void)
{
    real.calloc = dlsym(RTLD_NEXT, "calloc");
    real.realloc = dlsym(RTLD_NEXT, "realloc");
    real.memalign = dlsym(RTLD_NEXT, "memalign");
    real.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    real.free = dlsym(RTLD_NEXT, "free");
    real.usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    void *found_malloc = dlsym(RTLD_NEXT, "malloc");
    real.is_libc = module_of(found_malloc) == module_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
    real.least_size = real.is_libc ? 0 : BLOCK_SPACING;
    struct dl_find_object loader;
    if (_dl_find_object(dlsym(RTLD_NEXT, "__tls_get_addr"), &loader) == 0) {
        real.loader_start = (uintptr_t)loader.dlfo_map_start;
        real.loader_size = (uintptr_t)loader.dlfo_map_end - real.loader_start;
    }
    real.malloc = found_malloc;
}

static inline void need_allocator(void)
{
    if (__builtin_expect(!real.malloc, 0))
        find_allocator();
}

bool is_in_allocator(void *function)
{
    need_allocator();
    return module_of(function) == module_of(real.malloc);
}

static uint8_t *take_memory(size_t size, size_t alignment, bool zeroed)
{
    size = size < real.least_size ? real.least_size : size;
    if (!alignment)
        return zeroed ? real.calloc(1, size) : real.malloc(size);
    if (real.is_libc || alignment & (alignment - 1))
        return real.memalign(alignment, size);
    void *block = NULL; /* not every allocator has memalign */
    int error =
        real.posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size);
    if (error)
        errno = error;
    return block;
}

/* Returns the allocator's block, in which the granules start at the next multiple of their size. */
static uint8_t *take_granules(size_t size, size_t alignment, bool zeroed)
{
    size_t whole = size > PTRDIFF_MAX ? PTRDIFF_MAX : round_up(size ? size : 1, ACCESS_GRANULE);
    if (real.is_libc && alignment <= ACCESS_GRANULE) /* its memalign is slow */
        return take_memory(whole + ACCESS_GRANULE - NATURAL_ALIGNMENT, 0, zeroed);
    uint8_t *memory =
        take_memory(whole, alignment > ACCESS_GRANULE ? alignment : ACCESS_GRANULE, false);
    if (memory && zeroed)
        explicit_bzero(memory, size);
    return memory;
}

/* Returns the block as the program sees it. */
static void *record(const struct caller *caller, uint8_t *memory, size_t size, bool counted)
{
    uintptr_t address = counted ? round_up((uintptr_t)memory, ACCESS_GRANULE) : (uintptr_t)memory;
    uint32_t *word = memory ? address_make_word(address) : NULL;
    if (!word)
        return memory;
    if (block_is_at(*word >> SHIFT_BITS, address)) /* freed by a call that is not seen here */
        block_end(*word >> SHIFT_BITS);
    *word = block_begin(caller, address, size, counted) << SHIFT_BITS |
            (uint32_t)(address - (uintptr_t)memory) / NATURAL_ALIGNMENT;
    return (void *)address;
}

static inline void *allocate(const struct caller *caller, size_t size, size_t alignment,
                             bool zeroed)
{
    need_allocator();
    bool recorded = nesting++ == 0 && process_is_recording();
    bool counted = recorded && accesses_are_counted;
    void *block = (counted ? take_granules : take_memory)(size, alignment, zeroed);
    if (recorded)
        block = record(caller, block, size, counted);
    nesting--;
    return block;
}

void *allocate_block(const struct caller *caller, size_t size, size_t alignment)
{
    return allocate(caller, size, alignment, false);
}

/* What is known of a block that the program holds. */
struct holding {
    uint32_t *word;  /* NULL if there is nothing */
    uint32_t number; /* 0 if it is not recorded, or is the parent process's */
    uint8_t *memory;
};

static inline struct holding find_holding(void *block)
{
    uint32_t *word = address_word((uintptr_t)block);
    if (!word || !*word)
        return (struct holding){.memory = block};
    uint32_t number = *word >> SHIFT_BITS, shift = *word % (1U << SHIFT_BITS) * NATURAL_ALIGNMENT;
    number = block_is_at(number, (uintptr_t)block) ? number : 0;
    return (struct holding){word, number, (uint8_t *)block - shift};
}

/* Before the memory goes back: after that, another thread may be given its address. */
static inline void let_go(struct holding holding)
{
    if (holding.word)
        *holding.word = 0;
    if (holding.number && nesting == 1)
        block_end(holding.number);
}

void free_block(void *block)
{
    if (!block)
        return;
    need_allocator();
    struct holding holding = find_holding(block);
    nesting++;
    let_go(holding);
    real.free(holding.memory);
    nesting--;
}

static size_t usable_size(void *block, struct holding holding)
{
    return real.usable_size(holding.memory) - (size_t)((uint8_t *)block - holding.memory);
}

/* The allocator's realloc would not keep the block on a granule. */
static void *move_granules(const struct caller *caller, void *block, size_t size)
{
    struct holding holding = find_holding(block);
    size_t usable = usable_size(block, holding);
    bool stays = holding.number && !nesting && (uintptr_t)block % ACCESS_GRANULE == 0 &&
                 size <= usable / ACCESS_GRANULE * ACCESS_GRANULE && size >= usable / 4;
    if (stays) {
        nesting++;
        let_go(holding);
        record(caller, holding.memory, size, true);
        nesting--;
        return block;
    }
    /* Room to grow keeps a loop of small steps from copying everything each time. */
    size_t room = size > usable && size < usable + usable / 2 ? usable + usable / 2 : size;
    bool recorded = nesting++ == 0 && process_is_recording();
    uint8_t *memory = take_granules(room, 0, false) ?: take_granules(size, 0, false);
    void *moved = memory;
    if (memory) {
        let_go(holding);
        if (recorded)
            moved = record(caller, memory, size, true);
        mempcpy(moved, block, size < usable ? size : usable); /* which counts no accesses */
        real.free(holding.memory);
    }
    nesting--;
    return moved;
}

/* Counts as the end of one block and the start of another. */
static void *reallocate(const struct caller *caller, void *block, size_t size)
{
    if (!block)
        return allocate(caller, size, 0, false);
    need_allocator();
    if (accesses_are_counted) {
        if (size)
            return move_granules(caller, block, size);
        free_block(block);
        return NULL;
    }
    struct holding holding = find_holding(block);
    uint32_t word = holding.word ? __atomic_exchange_n(holding.word, 0, __ATOMIC_RELAXED) : 0;
    bool recorded = nesting++ == 0 && process_is_recording();
    void *moved = real.realloc(block, size && size < real.least_size ? real.least_size : size);
    if (!moved && size && holding.word)
        *holding.word = word;
    else if (recorded && holding.number)
        block_end(holding.number);
    if (recorded)
        record(caller, moved, size, false);
    nesting--;
    return moved;
}

/* The allocator refuses SIZE_MAX in its own way. */
static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

EXPORTED void *malloc(size_t size)
{
    return allocate(&CALLER, size, 0, false);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return allocate(&CALLER, product(count, size), 0, true);
}

EXPORTED void *realloc(void *block, size_t size)
{
    return reallocate(&CALLER, block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    return reallocate(&CALLER, block, product(count, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate(&CALLER, size, alignment, false);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate(&CALLER, size, alignment, false);
}

EXPORTED void *valloc(size_t size)
{
    return allocate(&CALLER, size, getauxval(AT_PAGESZ), false);
}

EXPORTED void *pvalloc(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return allocate(&CALLER, size > PTRDIFF_MAX ? size : round_up(size, page), page, false);
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof *result || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(&CALLER, size, alignment, false);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

EXPORTED void free(void *block)
{
    /* Unloading a library ends with this, however it came about. */
    if ((uintptr_t)__builtin_return_address(0) - real.loader_start < real.loader_size && block &&
        process && process->state == PROCESS_RECORDING && !nesting) {
        nesting++;
        stacks_forget_library(block);
        nesting--;
    }
    free_block(block);
}

EXPORTED size_t malloc_usable_size(void *block)
{
    need_allocator();
    return block ? usable_size(block, find_holding(block)) : 0;
}

/* So that a process that never allocates is in the profile too. */
__attribute__((constructor)) static void on_load(void)
{
    need_allocator();
    nesting++;
    process_start();
    nesting--;
}

/* Later allocations and frees are still recorded. */
__attribute__((destructor)) static void on_exit_called(void)
{
    process_finish();
}

/* Shells and forked children end this way, and should not pass for killed. */
EXPORTED void _exit(int status)
{
    process_finish();
    for (;;)
        SYSTEM_CALL(CALL_EXIT_GROUP, status);
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}

/* Programs call this on LLVM's runtime. The file is always up to date. */
EXPORTED int __memprof_profile_dump(void);
EXPORTED int __memprof_profile_dump(void)
{
    return !process || process->state == PROCESS_OFF;
}
