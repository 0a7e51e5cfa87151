/* mimalloc has operators too, which would serve a C++ library that is loaded after it. They abort
 * where they should throw, and they bypass the gate. These hide them.
 *
 * Each operator calls the one that the C++ standard names, through the GOT, so a program may still
 * replace any of them. */
#include "operators.h"

#include "cold.h"
#include "modules/modules.h"

#include <malloc.h>
#include <stdlib.h>

/* LLVM passes 1 for cold, and 128 or more for anything else. */
enum { LOWEST_WARM_HINT = 128 };

/* std::align_val_t and a reference to std::nothrow_t are both passed as words. */
typedef void *new_function(size_t size, size_t second, size_t third);

EXPORTED void *_Znwm(size_t size);
EXPORTED void *_Znam(size_t size);
EXPORTED void *_ZnwmSt11align_val_t(size_t size, size_t alignment);
EXPORTED void *_ZnamSt11align_val_t(size_t size, size_t alignment);
EXPORTED void _ZdlPv(void *block);
EXPORTED void _ZdaPv(void *block);
EXPORTED void _ZdlPvSt11align_val_t(void *block, size_t alignment);
EXPORTED void _ZdaPvSt11align_val_t(void *block, size_t alignment);

/* For a C++ library that is linked statically, and so has left its operators out. */
extern void (*_ZSt15get_new_handlerv(void))(void) __attribute__((weak, visibility("default")));
extern void _ZSt17__throw_bad_allocv(void) __attribute__((weak, visibility("default")));

struct search {
    const char *name;
    new_function *found;
};

static void search_module(const struct dynamic_module *module, void *context)
{
    struct search *search = context;
    if (search->found || module->is_program || !module_function(module, "_ZSt15get_new_handlerv"))
        return;
    const Elf64_Sym *symbol = module_function(module, search->name);
    search->found = symbol ? (new_function *)(module->info->dlpi_addr + symbol->st_value) : NULL;
}

/* Only the C++ library's own operator can throw and catch. NULL if none is loaded. */
static new_function *find_runtime_operator(const char *name)
{
    struct search search = {name, NULL};
    for_each_module(search_module, &search);
    return search.found;
}

static void *take_block(size_t size, size_t alignment)
{
    return alignment ? memalign(alignment, size) : malloc(size);
}

__attribute__((noinline, cold)) static void *retry_or_throw(size_t size, size_t alignment)
{
    new_function *runtime = find_runtime_operator(alignment ? "_ZnwmSt11align_val_t" : "_Znwm");
    if (runtime)
        return runtime(size, alignment, 0);
    while (_ZSt15get_new_handlerv && _ZSt15get_new_handlerv()) {
        _ZSt15get_new_handlerv()();
        void *block = take_block(size, alignment);
        if (block)
            return block;
    }
    if (_ZSt17__throw_bad_allocv)
        _ZSt17__throw_bad_allocv();
    abort();
}

static void *own_new(size_t size)
{
    return malloc(size) ?: retry_or_throw(size, 0);
}

static void *own_aligned_new(size_t size, size_t alignment)
{
    return memalign(alignment, size) ?: retry_or_throw(size, alignment);
}

static void *own_array_new(size_t size)
{
    return _Znwm(size);
}

static void *own_aligned_array_new(size_t size, size_t alignment)
{
    return _ZnwmSt11align_val_t(size, alignment);
}

void *_Znwm(size_t size) __attribute__((alias("own_new")));
void *_Znam(size_t size) __attribute__((alias("own_array_new")));
void *_ZnwmSt11align_val_t(size_t, size_t) __attribute__((alias("own_aligned_new")));
void *_ZnamSt11align_val_t(size_t, size_t) __attribute__((alias("own_aligned_array_new")));

/* The loader's answers, which the compiler must not take for this library's own functions. */
static void *volatile const BOUND_OPERATORS[] = {_Znwm, _Znam, _ZnwmSt11align_val_t,
                                                 _ZnamSt11align_val_t};

static bool is_new_replaced(void)
{
    return BOUND_OPERATORS[0] != own_new || BOUND_OPERATORS[1] != own_array_new ||
           BOUND_OPERATORS[2] != own_aligned_new || BOUND_OPERATORS[3] != own_aligned_array_new;
}

/* `runtime` is found at start-up if the program replaces an operator that throws. */
struct nothrow_operator {
    const char *name;
    bool is_array, is_aligned;
    new_function *runtime;
};

static struct nothrow_operator nothrow_operators[] = {
    {"_ZnwmRKSt9nothrow_t", false, false, NULL},
    {"_ZnamRKSt9nothrow_t", true, false, NULL},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", false, true, NULL},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", true, true, NULL},
};

void prepare_operators(void)
{
    for (size_t i = 0; is_new_replaced() && i < 4; i++)
        nothrow_operators[i].runtime = find_runtime_operator(nothrow_operators[i].name);
}

static void *nothrow_new(const struct nothrow_operator *form, size_t size, size_t second,
                         size_t third)
{
    bool is_replaced = is_new_replaced();
    void *block = is_replaced ? NULL : take_block(size, form->is_aligned ? second : 0);
    if (block)
        return block;
    new_function *runtime = form->runtime ?: find_runtime_operator(form->name);
    if (runtime)
        return runtime(size, second, third);
    /* Nothing here can catch what the replacement throws, but its delete must get its blocks. */
    new_function *replacement = BOUND_OPERATORS[2 * form->is_aligned + form->is_array];
    return is_replaced ? replacement(size, second, 0) : NULL;
}

#define DEFINE_NOTHROW(symbol, index)                                       \
    EXPORTED new_function symbol;                                           \
    void *symbol(size_t size, size_t second, size_t third)                  \
    {                                                                       \
        return nothrow_new(&nothrow_operators[index], size, second, third); \
    }
DEFINE_NOTHROW(_ZnwmRKSt9nothrow_t, 0)
DEFINE_NOTHROW(_ZnamRKSt9nothrow_t, 1)
DEFINE_NOTHROW(_ZnwmSt11align_val_tRKSt9nothrow_t, 2)
DEFINE_NOTHROW(_ZnamSt11align_val_tRKSt9nothrow_t, 3)

#define DEFINE_DELETE(symbol, parameters, call) \
    EXPORTED void symbol parameters;            \
    void symbol parameters                      \
    {                                           \
        call;                                   \
    }
#define UNUSED __attribute__((unused))
#define DEFINE_OTHER_DELETES(base)                                                             \
    DEFINE_DELETE(base##m, (void *block, UNUSED size_t size), base(block))                     \
    DEFINE_DELETE(base##RKSt9nothrow_t, (void *block, UNUSED size_t tag), base(block))         \
    DEFINE_DELETE(base##mSt11align_val_t, (void *block, UNUSED size_t size, size_t alignment), \
                  base##St11align_val_t(block, alignment))                                     \
    DEFINE_DELETE(base##St11align_val_tRKSt9nothrow_t,                                         \
                  (void *block, size_t alignment, UNUSED size_t tag),                          \
                  base##St11align_val_t(block, alignment))

void _ZdlPv(void *block)
{
    free(block);
}

void _ZdaPv(void *block)
{
    _ZdlPv(block);
}

void _ZdlPvSt11align_val_t(void *block, UNUSED size_t alignment)
{
    free(block);
}

void _ZdaPvSt11align_val_t(void *block, size_t alignment)
{
    _ZdlPvSt11align_val_t(block, alignment);
}

DEFINE_OTHER_DELETES(_ZdlPv)
DEFINE_OTHER_DELETES(_ZdaPv)

/* A hinted operator leaves a note for malloc and jumps to the plain one. So the hint also passes
 * through a program's own operators, and through a heap profiler. */
#define DEFINE_HINTED(plain, parameters, arguments)   \
    EXPORTED void *plain##12__hot_cold_t parameters;  \
    void *plain##12__hot_cold_t parameters            \
    {                                                 \
        next_block_is_cold = hint < LOWEST_WARM_HINT; \
        return plain arguments;                       \
    }
#define DEFINE_HINTED_FORMS(base)                                                                \
    DEFINE_HINTED(base, (size_t size, uint8_t hint), (size))                                     \
    DEFINE_HINTED(base##RKSt9nothrow_t, (size_t size, size_t tag, uint8_t hint), (size, tag, 0)) \
    DEFINE_HINTED(base##St11align_val_t, (size_t size, size_t alignment, uint8_t hint),          \
                  (size, alignment))                                                             \
    DEFINE_HINTED(base##St11align_val_tRKSt9nothrow_t,                                           \
                  (size_t size, size_t alignment, size_t tag, uint8_t hint),                     \
                  (size, alignment, tag))

DEFINE_HINTED_FORMS(_Znwm)
DEFINE_HINTED_FORMS(_Znam)

/* The size-returning operators of the proposal P0901, under the names that LLVM knows. */
struct sized_block {
    void *block;
    size_t size;
};

EXPORTED struct sized_block __size_returning_new(size_t size);
EXPORTED struct sized_block __size_returning_new_aligned(size_t size, size_t alignment);
EXPORTED struct sized_block __size_returning_new_hot_cold(size_t size, uint8_t hint);
EXPORTED struct sized_block __size_returning_new_aligned_hot_cold(size_t size, size_t alignment,
                                                                  uint8_t hint);

static struct sized_block with_size(void *block, size_t size)
{
    return (struct sized_block){block, is_new_replaced() ? size : malloc_usable_size(block)};
}

struct sized_block __size_returning_new(size_t size)
{
    return with_size(_Znwm(size), size);
}

struct sized_block __size_returning_new_aligned(size_t size, size_t alignment)
{
    return with_size(_ZnwmSt11align_val_t(size, alignment), size);
}

struct sized_block __size_returning_new_hot_cold(size_t size, uint8_t hint)
{
    return with_size(_Znwm12__hot_cold_t(size, hint), size);
}

struct sized_block __size_returning_new_aligned_hot_cold(size_t size, size_t alignment,
                                                         uint8_t hint)
{
    return with_size(_ZnwmSt11align_val_t12__hot_cold_t(size, alignment, hint), size);
}
