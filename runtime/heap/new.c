/* operator new and delete.
 *
 * The C++ library's own call malloc, and call each other in ways that a program may replace in
 * part. So calls are passed on to them, and the stack walk drops the frames up to the one here. An
 * allocator such as jemalloc has operators that bypass malloc; those, and operators that no library
 * had at start-up, are served here. */
#include "accesses.h"
#include "allocator.h"
#include "modules/modules.h"
#include "recorder.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The operators differ in up to two more arguments, all passed as words. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

struct operator_link {
    const char *name;
    void *next;
    bool is_linked, is_passed_on;
};

/* std::__throw_bad_alloc, for a C++ library that is linked statically. */
extern void _ZSt17__throw_bad_allocv(void) __attribute__((weak, visibility("default")));

static bool is_passed_on(struct operator_link *link)
{
    if (__builtin_expect(!__atomic_load_n(&link->is_linked, __ATOMIC_ACQUIRE), 0)) {
        /* A dlsym that fails allocates, which a wrapper of malloc that calls dlsym cannot take. */
        link->next =
            some_library_may_define(link->name) ? find_symbol(RTLD_NEXT, link->name) : NULL;
        link->is_passed_on = link->next && !is_in_allocator(link->next);
        __atomic_store_n(&link->is_linked, true, __ATOMIC_RELEASE);
    }
    return link->is_passed_on;
}

/* The operator that the calling library would have had. */
static void *find_own_operator(const struct caller *caller, const char *name)
{
    /* That operator may jump to another, and so come back here with this library as the caller. */
    static THREAD_LOCAL void *outer_caller;
    Dl_info info, own;
    if (!dladdr((void *)caller->return_address, &info) || !dladdr(find_own_operator, &own) ||
        info.dli_fbase != own.dli_fbase)
        outer_caller = (void *)caller->return_address;
    void *library =
        dladdr(outer_caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? find_symbol(library, name) : NULL;
    if (library)
        dlclose(library);
    return found == find_symbol(RTLD_DEFAULT, name) ? NULL : found;
}

static void *serve_new(const struct caller *caller, const struct operator_link *link, size_t size,
                       size_t alignment, bool throws, const size_t *others)
{
    void *block = allocate_block(caller, size, alignment);
    if (block)
        return block;
    /* Only a real operator can run the program's handler, or throw. */
    new_function *next = link->next ?: find_own_operator(caller, link->name);
    if (next)
        return next(size, others[0], others[1]);
    if (throws && _ZSt17__throw_bad_allocv)
        _ZSt17__throw_bad_allocv();
    if (throws)
        abort();
    return NULL;
}

static inline void *pass_new_on(const struct caller *caller, const struct operator_link *link,
                                size_t size, size_t second, size_t third)
{
    /* An outer operator's caller stays. */
    if (operator_caller.stack_pointer - caller->stack_pointer >= OPERATOR_FRAMES_SIZE)
        operator_caller = *caller;
    void *block = ((new_function *)link->next)(size, second, third);
    operator_caller.stack_pointer = 0;
    return block;
}

#define DEFINE_NEW(symbol, is_aligned, throws)                                                \
    static struct operator_link link##symbol = {.name = #symbol};                             \
    EXPORTED new_function symbol;                                                             \
    void *symbol(size_t size, size_t second, size_t third)                                    \
    {                                                                                         \
        return is_passed_on(&link##symbol)                                                    \
                   ? pass_new_on(&CALLER, &link##symbol, size, second, third)                 \
                   : serve_new(&CALLER, &link##symbol, size, is_aligned ? second : 0, throws, \
                               (const size_t[]){second, third});                              \
    }

#define DEFINE_DELETE(symbol)                                             \
    static struct operator_link link##symbol = {.name = #symbol};         \
    EXPORTED delete_function symbol;                                      \
    void symbol(void *block, size_t second, size_t third)                 \
    {                                                                     \
        if (is_passed_on(&link##symbol))                                  \
            ((delete_function *)link##symbol.next)(block, second, third); \
        else                                                              \
            free_block(block);                                            \
    }

/* Each in its plain and its array form. */
#define FOR_EACH_OPERATOR(NEW, DELETE)                   \
    NEW(_Znwm, false, true)                              \
    NEW(_Znam, false, true)                              \
    NEW(_ZnwmRKSt9nothrow_t, false, false)               \
    NEW(_ZnamRKSt9nothrow_t, false, false)               \
    NEW(_ZnwmSt11align_val_t, true, true)                \
    NEW(_ZnamSt11align_val_t, true, true)                \
    NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false) \
    NEW(_ZnamSt11align_val_tRKSt9nothrow_t, true, false) \
    DELETE(_ZdlPv)                                       \
    DELETE(_ZdaPv)                                       \
    DELETE(_ZdlPvm)                                      \
    DELETE(_ZdaPvm)                                      \
    DELETE(_ZdlPvRKSt9nothrow_t)                         \
    DELETE(_ZdaPvRKSt9nothrow_t)                         \
    DELETE(_ZdlPvSt11align_val_t)                        \
    DELETE(_ZdaPvSt11align_val_t)                        \
    DELETE(_ZdlPvmSt11align_val_t)                       \
    DELETE(_ZdaPvmSt11align_val_t)                       \
    DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)          \
    DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

FOR_EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)

/* All at start-up: a library that is loaded later could be unloaded again. */
__attribute__((constructor)) static void link_operators(void)
{
#define LINK(symbol, ...) is_passed_on(&link##symbol);
    FOR_EACH_OPERATOR(LINK, LINK)
}
