/* Finds the functions of loaded modules without allocating, and redirects them for the calls that
 * symbol interposition does not reach. */
#pragma once
#include <link.h>
#include <stdbool.h>

struct code_range {
    uintptr_t start, size;
};

static inline bool code_range_holds(const struct code_range *range, uintptr_t address)
{
    return address - range->start < range->size;
}

/* A loaded module's dynamic linking tables. */
struct dynamic_module {
    const struct dl_phdr_info *info;
    struct code_range range;
    bool is_program;
    bool follows_this_library; /* in the order of loading */
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash;
    struct {
        const Elf64_Rela *items;
        size_t count;
    } relocations[2]; /* the symbolic ones of DT_RELA, and DT_JMPREL */
};

/* Calls `visit` for each module but this library.  */
void for_each_module(void (*visit)(const struct dynamic_module *, void *), void *context);

/* NULL unless the module defines a function of that name. */
Elf64_Sym *module_function(const struct dynamic_module *module, const char *name);

/* False only if it is certain that no library defines the function. */
bool some_library_may_define(const char *name);

/* Stores a word in the module, even if its page is read-only. False if the system refuses. */
bool module_write(const struct dynamic_module *module, uint64_t *word, uint64_t value);

struct redirection {
    const char *name;
    uintptr_t target;
};

/* Makes later look-ups of these functions in the module give the targets. It changes all of them,
 * or none if the system refuses. */
bool module_redirect(const struct dynamic_module *module, const struct redirection *redirections,
                     size_t count);

/* Passes each address that the loader has bound a symbol to through `replace`, which returns 0 to
 * leave it. False if some could not be written. */
bool module_rebind(const struct dynamic_module *module, uintptr_t (*replace)(uintptr_t));
