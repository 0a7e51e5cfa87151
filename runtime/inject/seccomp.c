/* Decides whether the process may have installed a seccomp filter since the runtime started.
 *
 * A filter can kill the process for any system call, including one that asks whether there is a
 * filter. So the answer comes from memory alone. imports.c sees this module's own attempts to
 * install one. Other modules cannot be watched, so any that imports prctl is assumed to: a process
 * without CAP_SYS_ADMIN needs PR_SET_NO_NEW_PRIVS before it can install a filter. */
#include "inject.h"

/* The public parts of the loader's struct link_map and struct r_debug, in glibc and musl alike. */
struct module {
    uintptr_t bias;
    const char *path;
    const Elf64_Dyn *dynamic;
    const struct module *next;
};

struct module_list {
    int version;
    const struct module *first;
    uintptr_t breakpoint;
    int is_changing;
};

static bool starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return !*prefix;
}

/* Common libraries that import prctl for other purposes. */
static bool never_installs_filters(const char *path)
{
    static const char NAMES[][16] = {"libblkid.so", "libcap.so",  "libcap-ng.so",  "libcom_err.so",
                                     "libmount.so", "libperl.so", "libsystemd.so", "libuv.so"};
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (starts_with(name, NAMES[i]))
            return true;
    return false;
}

static uint64_t dynamic_value(const Elf64_Dyn *entry, int64_t tag)
{
    while (entry->d_tag != tag && entry->d_tag != DT_NULL)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc adds the bias to these entries in place, and musl does not. */
static const void *dynamic_table(const struct module *module, int64_t tag)
{
    uintptr_t address = dynamic_value(module->dynamic, tag);
    return (const void *)(address && address < module->bias ? address + module->bias : address);
}

static bool is_prctl_import(const Elf64_Sym *symbol, const char *names)
{
    const char *name = names + symbol->st_name;
    return symbol->st_shndx == SHN_UNDEF && starts_with(name, "prctl") && name[5] == '\0';
}

static bool imports_prctl(const struct module *module)
{
    const Elf64_Sym *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    const uint32_t *hash = dynamic_table(module, DT_GNU_HASH);
    if (!symbols || !names)
        return false;
    /* Imports come before the first hashed symbol. GNU ld gives 1 for that if none is hashed, and
     * the relocations then have to be read instead. */
    if (hash && hash[1] > 1) {
        for (uint32_t i = 1; i < hash[1]; i++)
            if (is_prctl_import(&symbols[i], names))
                return true;
        return false;
    }
    static const int TABLES[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t t = 0; t < sizeof TABLES / sizeof *TABLES; t++) {
        const Elf64_Rela *table = dynamic_table(module, TABLES[t][0]);
        size_t count = table ? dynamic_value(module->dynamic, TABLES[t][1]) / sizeof *table : 0;
        for (size_t i = 0; i < count; i++)
            if (is_prctl_import(&symbols[ELF64_R_SYM(table[i].r_info)], names))
                return true;
    }
    return false;
}

static const Elf64_Phdr *program_segment(uint32_t type)
{
    const struct process_facts *facts = &state()->facts;
    for (uint64_t i = 0; facts->program_headers && i < facts->program_header_count; i++)
        if (facts->program_headers[i].p_type == type)
            return &facts->program_headers[i];
    return NULL;
}

/* NULL if the main program does not lead to it. */
static const struct module_list *find_module_list(void)
{
    const Elf64_Phdr *headers = program_segment(PT_PHDR), *dynamic = program_segment(PT_DYNAMIC);
    if (!headers || !dynamic)
        return NULL;
    uintptr_t bias = (uintptr_t)state()->facts.program_headers - headers->p_vaddr;
    return (const void *)dynamic_value((const Elf64_Dyn *)(bias + dynamic->p_vaddr), DT_DEBUG);
}

static bool other_modules_may_confine(void)
{
    if (!state()->is_library && !program_segment(PT_INTERP))
        return false;
    const struct module_list *list = find_module_list();
    if (!list || list->is_changing)
        return true;
    for (const struct module *module = list->first; module; module = module->next)
        if (module->dynamic && !is_in_module((uintptr_t)module->dynamic) &&
            !(module->path && never_installs_filters(module->path)) && imports_prctl(module))
            return true;
    return false;
}

static bool own_calls_are_unseen(void)
{
    bool is_unseen = hone_descriptor.may_confine_unseen;
    for (size_t i = 0; i < IMPORT_LIMIT && !state()->imports_are_wrapped; i++)
        is_unseen |= hone_descriptor.imports[i].kind == IMPORT_PRCTL ||
                     hone_descriptor.imports[i].kind == IMPORT_SYSCALL;
    return is_unseen;
}

bool may_be_confined(void)
{
    return state()->is_confined || own_calls_are_unseen() || other_modules_may_confine();
}
