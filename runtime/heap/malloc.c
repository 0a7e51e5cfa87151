/* malloc and its relatives.
 *
 * Blocks are the allocator's own, unless accesses are counted. Then each must have its counters to
 * itself, so it is placed on a granule inside a larger block. */
#include "accesses.h"
#include "allocator.h"
#include "file.h"
#include "hooks.h"
#include "recorder.h"
#include "store/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* glibc's blocks start 32 bytes apart or more, and those of other allocators 8. */
enum { LIBC_SPACING_BITS = 5, OTHER_SPACING_BITS = 3 };

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
    size_t (*usable_size)(void *);
    bool is_libc;
    size_t least_size;
    struct code_range code; /* empty for libc, most of which is not the allocator */
    struct code_range loader;
} real;

void *find_symbol(void *handle, const char *name)
{
    int old_errno = errno;
    bool was_suspended = recorder.is_suspended;
    recorder.is_suspended = true;
    void *symbol = dlsym(handle, name);
    while (!symbol && dlerror())
        continue;
    recorder.is_suspended = was_suspended;
    errno = old_errno;
    return symbol;
}

static struct code_range module_of(void *address)
{
    struct dl_find_object found;
    if (_dl_find_object(address, &found) != 0)
        return (struct code_range){0};
    uintptr_t start = (uintptr_t)found.dlfo_map_start;
    return (struct code_range){start, (uintptr_t)found.dlfo_map_end - start};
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
    real.is_libc =
        module_of(found_malloc).start == module_of(dlsym(RTLD_NEXT, "gnu_get_libc_version")).start;
    if (!real.is_libc) {
        real.code = module_of(found_malloc);
        real.least_size = 1U << OTHER_SPACING_BITS;
    }
    address_spacing_bits =
        real.is_libc && !other_allocator_is_loaded() ? LIBC_SPACING_BITS : OTHER_SPACING_BITS;
    real.loader = module_of(dlsym(RTLD_NEXT, "__tls_get_addr"));
    real.malloc = found_malloc;
}

static inline void need_allocator(void)
{
    if (UNLIKELY(!real.malloc))
        find_allocator();
}

bool is_in_allocator(void *function)
{
    need_allocator();
    return module_of(function).start == module_of(real.malloc).start;
}

#define IN_ALLOCATOR(call) CALL_IN_ALLOCATOR(&real.code, call)

static int give_memory(void *memory)
{
    real.free(memory);
    return 0;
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

static inline void *allocate(const struct caller *caller, size_t size, size_t alignment,
                             bool zeroed)
{
    need_allocator();
    if (UNLIKELY(!recorder_wants(caller)))
        return take_memory(size, alignment, zeroed);
    bool counted = accesses_are_counted;
    struct origin origin;
    find_origin(caller, &origin);
    uint8_t *memory = IN_ALLOCATOR(counted ? take_granules(size, alignment, zeroed)
                                           : take_memory(size, alignment, zeroed));
    if (UNLIKELY(!memory) && recorder_make_room(size))
        memory = IN_ALLOCATOR(take_memory(size, alignment, zeroed));
    return memory ? record_allocation(&origin, memory, size, counted) : NULL;
}

void *allocate_block(const struct caller *caller, size_t size, size_t alignment)
{
    return allocate(caller, size, alignment, false);
}

void free_block(void *block)
{
    if (!block)
        return;
    need_allocator();
    struct detached_block detached = detach_block(block);
    /* Recording second gives the block's record time to reach the cache. */
    bool records_first = accesses_are_counted || !__libc_single_threaded;
    if (records_first)
        record_release(&detached);
    IN_ALLOCATOR(give_memory(detached.memory));
    if (!records_first)
        record_release(&detached);
}

static size_t usable_size(void *block)
{
    uint8_t *memory = find_block(block).memory;
    return IN_ALLOCATOR(real.usable_size(memory)) - (size_t)((uint8_t *)block - memory);
}

/* The allocator's realloc would not keep the block on a granule. */
static void *move_granules(const struct caller *caller, void *block, size_t size)
{
    size_t usable = usable_size(block);
    bool stays = find_block(block).word && recorder_is_on() && !recorder.is_busy &&
                 (uintptr_t)block % ACCESS_GRANULE == 0 &&
                 size <= usable / ACCESS_GRANULE * ACCESS_GRANULE && size >= usable / 4;
    /* Room to grow keeps a loop of small steps from copying everything each time. */
    size_t room = size > usable && size < usable + usable / 2 ? usable + usable / 2 : size;
    uint8_t *memory =
        stays ? find_block(block).memory
              : IN_ALLOCATOR(take_granules(room, 0, false) ?: take_granules(size, 0, false));
    if (!memory)
        return NULL;
    struct detached_block detached = detach_block(block);
    record_release(&detached);
    void *moved = recorder_wants(caller)
                      ? record_allocation(&(struct origin){.caller = caller}, memory, size, true)
                      : memory;
    if (!stays) {
        mempcpy(moved, block, size < usable ? size : usable); /* mempcpy counts no accesses */
        IN_ALLOCATOR(give_memory(detached.memory));
    }
    return moved;
}

/* Counts as the end of one block and the start of another. */
void *reallocate_block(const struct caller *caller, void *block, size_t size)
{
    if (!block)
        return allocate(caller, size, 0, false);
    need_allocator();
    if (accesses_are_counted && (recorder_wants(caller) || find_block(block).word)) {
        if (size)
            return move_granules(caller, block, size);
        free_block(block);
        return NULL;
    }
    size_t least = size && size < real.least_size ? real.least_size : size;
    struct detached_block detached = detach_block(block);
    bool is_wanted = recorder_wants(caller);
    struct origin origin;
    if (is_wanted)
        find_origin(caller, &origin);
    uint8_t *moved = IN_ALLOCATOR(real.realloc(block, least));
    if (UNLIKELY(!moved && size)) {
        reattach_block(&detached);
        return recorder_make_room(size) ? reallocate_block(caller, block, size) : NULL;
    }
    record_release(&detached);
    return moved && is_wanted ? record_allocation(&origin, moved, size, false) : moved;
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
    return reallocate_block(&CALLER, block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    return reallocate_block(&CALLER, block, product(count, size));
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
    if (UNLIKELY(code_range_holds(&real.loader, (uintptr_t)__builtin_return_address(0))) && block)
        recorder_note_loader_free(block);
    free_block(block);
}

EXPORTED size_t malloc_usable_size(void *block)
{
    need_allocator();
    return block ? usable_size(block) : 0;
}

/* A process that never allocates is in the profile too. */
__attribute__((constructor)) static void on_load(void)
{
    need_allocator();
    recorder_start();
    file_count_awaited_program(-1);
    process_note_lasting_loss(hooks_install());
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
