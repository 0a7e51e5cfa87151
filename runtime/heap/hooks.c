/* Exporting mallocx or mi_malloc would make programs that test for them believe that they have that
 * allocator, and RTLD_DEEPBIND ignores exports anyway. So each such function that is really loaded
 * gets a hook. Its entry in its library's symbol table is pointed at the hook, which serves every
 * later look-up, and the addresses that the loader has bound already are replaced. */
#include "hooks.h"

#include "accesses.h"
#include "allocator.h"
#include "interfaces.h"
#include "modules/modules.h"
#include "recorder.h"

#include <string.h>

enum { HOOK_LIMIT = 256, ARGUMENT_COUNT = 6 };

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* mimalloc's mi_heap_visit_blocks, and its visitor. */
typedef bool block_visitor(const void *heap, const void *area, void *block, size_t size,
                           void *data);
typedef bool heap_walker(uintptr_t heap, bool visits_blocks, block_visitor *visit, void *data);

static struct hook {
    any_function *target;
    const struct allocator_function *function;
    struct code_range code; /* of its allocator; empty for libc */
    heap_walker *walk_heap;
    bool serves_malloc; /* its allocator is the one behind this library's malloc */
} hooks[HOOK_LIMIT];
static size_t hook_count;

/* `arguments[0]` is 0, for the argument that a function does not have. */
static uintptr_t call_target(const struct hook *hook, const uintptr_t *a)
{
    return CALL_IN_ALLOCATOR(&hook->code, hook->target(a[1], a[2], a[3], a[4], a[5], a[6]));
}

static bool release_visited(const void *heap, const void *area, void *block, size_t size,
                            void *data)
{
    (void)heap, (void)area, (void)data;
    if (block)
        record_release_of_range(block, size);
    return true;
}

static uintptr_t call_free(const struct hook *hook, const uintptr_t *arguments)
{
    void *block = (void *)arguments[hook->function->block];
    /* With access counts, the allocator knows the block by another address or size. */
    if (accesses_are_counted && hook->serves_malloc && find_block(block).word) {
        free_block(block);
        return 0;
    }
    struct detached_block detached = detach_block(block);
    record_release(&detached);
    return call_target(hook, arguments);
}

static uintptr_t call_allocation(const struct hook *hook, const struct caller *caller,
                                 const uintptr_t *arguments)
{
    const struct allocator_function *function = hook->function;
    enum effect effect = function->effect;
    uint8_t **stored = (uint8_t **)arguments[1];
    void *old = effect == REPLACES_STORED && stored ? *stored : (void *)arguments[function->block];
    size_t size = arguments[function->size];
    if (function->count && __builtin_mul_overflow(size, arguments[function->count], &size))
        size = SIZE_MAX;
    if (find_block(old).memory != old)
        return (uintptr_t)reallocate_block(caller, old, size);

    struct detached_block detached = detach_block(old);
    struct origin origin;
    find_origin(caller, &origin);
    uintptr_t result = call_target(hook, arguments);
    uint8_t *block = (uint8_t *)result;
    if (effect == STORES_BLOCK || effect == REPLACES_STORED)
        block = (int)result == 0 && stored ? *stored : NULL;
    else if (effect == RESIZES)
        block = result >= size ? old : NULL;
    else if (effect == COPIES_STRING && block)
        size = (size_t)((uint8_t *)rawmemchr(block, 0) - block) + 1;
    if (block || size == 0 || effect == ALLOCATES_OR_FREES)
        record_release(&detached);
    else
        reattach_block(&detached);
    if (block)
        record_allocation(&origin, block, size, false);
    return result;
}

static uintptr_t call_hook(const struct hook *hook, const struct caller *caller,
                           const uintptr_t *arguments)
{
    enum effect effect = hook->function->effect;
    if (effect == FREES)
        return call_free(hook, arguments);
    if (effect == MEASURES) {
        uintptr_t memory = (uintptr_t)find_block((void *)arguments[1]).memory;
        return hook->target(memory, 0, 0, 0, 0, 0) - (arguments[1] - memory);
    }
    if (effect == DESTROYS_HEAP && hook->walk_heap && arguments[1])
        hook->walk_heap(arguments[1], true, release_visited, NULL);
    /* An allocator that is built on this one, as libhone-alloc is, may make it call itself. */
    bool is_own_call = recorder.allocator && code_range_holds(&hook->code, caller->return_address);
    if (effect == DESTROYS_HEAP || is_own_call || !recorder_wants(caller))
        return call_target(hook, arguments);
    return call_allocation(hook, caller, arguments);
}

/* An entry point for each hook, numbered in octal. */
#define DEFINE_ENTRY(n)                                                                         \
    static uintptr_t entry_##n(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
                               uintptr_t f)                                                     \
    {                                                                                           \
        return call_hook(&hooks[n], &CALLER,                                                    \
                         (uintptr_t[1 + ARGUMENT_COUNT]){0, a, b, c, d, e, f});                 \
    }
#define LIST_ENTRY(n) entry_##n,
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_32(X, n, a, b, c, d) \
    TIMES_8(X, n##a) TIMES_8(X, n##b) TIMES_8(X, n##c) TIMES_8(X, n##d)
#define TIMES_64(X, n) TIMES_32(X, n, 0, 1, 2, 3) TIMES_32(X, n, 4, 5, 6, 7)
#define FOR_EACH_ENTRY(X) TIMES_64(X, 00) TIMES_64(X, 01) TIMES_64(X, 02) TIMES_64(X, 03)

FOR_EACH_ENTRY(DEFINE_ENTRY)
static any_function *const ENTRIES[HOOK_LIMIT] = {FOR_EACH_ENTRY(LIST_ENTRY)};

/* From the lowest target to the highest. */
static uintptr_t lowest_target = UINTPTR_MAX, highest_target;

/* The entry point that replaces a function, or 0. */
static uintptr_t entry_for(uintptr_t target)
{
    for (size_t i = 0; target >= lowest_target && target <= highest_target && i < hook_count; i++)
        if ((uintptr_t)hooks[i].target == target)
            return (uintptr_t)ENTRIES[i];
    return 0;
}

static void *address_in(const struct dynamic_module *module, const Elf64_Sym *symbol)
{
    return symbol ? (void *)(module->info->dlpi_addr + symbol->st_value) : NULL;
}

static bool has_own_interface(const struct dynamic_module *module)
{
    return module_function(module, "mi_malloc") || module_function(module, "mallocx") ||
           module_function(module, "je_mallocx") || module_function(module, "tc_malloc");
}

static void note_other_allocator(const struct dynamic_module *module, void *found)
{
    *(bool *)found |= has_own_interface(module);
}

bool other_allocator_is_loaded(void)
{
    bool found = false;
    for_each_module(note_other_allocator, &found);
    return found;
}

/* 0 if there are too many. Aliases share a hook. */
static uintptr_t add_hook(const struct dynamic_module *module, void *target,
                          const struct allocator_function *function)
{
    uintptr_t entry = entry_for((uintptr_t)target);
    if (entry || hook_count == HOOK_LIMIT)
        return entry;
    bool is_libc = module_function(module, "gnu_get_libc_version");
    hooks[hook_count] = (struct hook){
        .target = (any_function *)target,
        .function = function,
        .code = is_libc ? (struct code_range){0} : module->range,
        .walk_heap = address_in(module, module_function(module, "mi_heap_visit_blocks")),
        .serves_malloc = is_in_allocator(target),
    };
    lowest_target = (uintptr_t)target < lowest_target ? (uintptr_t)target : lowest_target;
    highest_target = (uintptr_t)target > highest_target ? (uintptr_t)target : highest_target;
    return (uintptr_t)ENTRIES[hook_count++];
}

static uint32_t losses_of_executable(const struct dynamic_module *module)
{
    if (!module_function(module, "malloc"))
        return 0;
    return module_function(module, "__sanitizer_get_allocated_size") ? LOSS_SANITIZER
                                                                     : LOSS_OWN_MALLOC;
}

static void hook_module(const struct dynamic_module *module, void *context)
{
    uint32_t *losses = context;
    if (module->is_program) {
        *losses |= losses_of_executable(module);
        return;
    }
    if (!module_function(module, "malloc") && !has_own_interface(module))
        return;
    for (size_t i = 0; i < ALLOCATOR_FUNCTION_COUNT; i++) {
        Elf64_Sym *symbol = module_function(module, ALLOCATOR_FUNCTIONS[i].name);
        if (!symbol)
            continue;
        uintptr_t entry = add_hook(module, address_in(module, symbol), &ALLOCATOR_FUNCTIONS[i]);
        if (!entry || !module_write(module, &symbol->st_value, entry - module->info->dlpi_addr))
            *losses |= LOSS_NO_REBINDING;
    }
}

static void rebind_module(const struct dynamic_module *module, void *context)
{
    if (!module_rebind(module, entry_for))
        *(uint32_t *)context |= LOSS_NO_REBINDING;
}

uint32_t hooks_install(void)
{
    uint32_t losses = 0;
    for_each_module(hook_module, &losses);
    for_each_module(rebind_module, &losses);
    return losses;
}
