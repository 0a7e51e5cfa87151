#include "modules.h"

#include "store/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

#if defined(__aarch64__)
enum { GOT_ENTRY = R_AARCH64_GLOB_DAT, PLT_ENTRY = R_AARCH64_JUMP_SLOT, POINTER = R_AARCH64_ABS64 };
#else
enum { GOT_ENTRY = R_X86_64_GLOB_DAT, PLT_ENTRY = R_X86_64_JUMP_SLOT, POINTER = R_X86_64_64 };
#endif

/* glibc relocates the addresses in a dynamic section, unless it is read-only. */
static void *address_of(const struct dynamic_module *module, const Elf64_Dyn *entry)
{
    uintptr_t address = entry->d_un.d_ptr;
    return (void *)(code_range_holds(&module->range, address) ? address
                                                              : address + module->info->dlpi_addr);
}

static void read_dynamic_section(struct dynamic_module *module, const Elf64_Dyn *entry)
{
    size_t relative_count = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        size_t table = entry->d_tag == DT_JMPREL || entry->d_tag == DT_PLTRELSZ;
        if (entry->d_tag == DT_SYMTAB)
            module->symbols = address_of(module, entry);
        else if (entry->d_tag == DT_STRTAB)
            module->names = address_of(module, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            module->gnu_hash = address_of(module, entry);
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            module->relocations[table].items = address_of(module, entry);
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            module->relocations[table].count = entry->d_un.d_val / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = entry->d_un.d_val;
    }
    if (relative_count && relative_count <= module->relocations[0].count) {
        module->relocations[0].items += relative_count;
        module->relocations[0].count -= relative_count;
    }
}

struct visitor {
    void (*visit)(const struct dynamic_module *, void *);
    void *context;
    bool has_met_this_library;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct visitor *visitor = context;
    const Elf64_Dyn *dynamic = NULL;
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (const Elf64_Phdr *s = info->dlpi_phdr; s < info->dlpi_phdr + info->dlpi_phnum; s++) {
        uintptr_t start = info->dlpi_addr + s->p_vaddr;
        if (s->p_type == PT_DYNAMIC)
            dynamic = (const Elf64_Dyn *)start;
        if (s->p_type == PT_LOAD && start < low)
            low = start;
        if (s->p_type == PT_LOAD && start + s->p_memsz > high)
            high = start + s->p_memsz;
    }
    struct dynamic_module module = {.info = info,
                                    .range = {low, high - low},
                                    .is_program = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR)};
    module.follows_this_library = visitor->has_met_this_library;
    if (code_range_holds(&module.range, (uintptr_t)__ehdr_start)) {
        visitor->has_met_this_library = true;
    } else if (dynamic) {
        read_dynamic_section(&module, dynamic);
        visitor->visit(&module, visitor->context);
    }
    return 0;
}

void for_each_module(void (*visit)(const struct dynamic_module *, void *), void *context)
{
    dl_iterate_phdr(visit_module, &(struct visitor){visit, context, false});
}

/* The table has four counts, a Bloom filter of 64-bit words, the buckets and the chains. */
Elf64_Sym *module_function(const struct dynamic_module *module, const char *name)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEADER_WORDS = 4 };
    const uint32_t *table = module->gnu_hash;
    if (!table || !table[BUCKET_COUNT] || !module->symbols || !module->names)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = 33 * hash + (uint8_t)*at;
    const uint32_t *buckets = table + HEADER_WORDS + 2 * (size_t)table[FILTER_WORDS];
    const uint32_t *chains = buckets + table[BUCKET_COUNT];
    for (uint32_t index = buckets[hash % table[BUCKET_COUNT]]; index; index++) {
        uint32_t link = chains[index - table[FIRST_SYMBOL]];
        Elf64_Sym *symbol = &module->symbols[index];
        if ((link ^ hash) <= 1 && symbol->st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            strcmp(module->names + symbol->st_name, name) == 0)
            return symbol;
        if (link & 1)
            break;
    }
    return NULL;
}

/* Clears the name once it is found. */
static void seek_function(const struct dynamic_module *module, void *context)
{
    const char **name = context;
    if (*name && !module->is_program && (!module->gnu_hash || module_function(module, *name)))
        *name = NULL;
}

bool some_library_may_define(const char *name)
{
    for_each_module(seek_function, &name);
    return !name;
}

/* As the loader has left it. */
static int protection_at(const struct dl_phdr_info *info, uintptr_t address, uintptr_t page_size)
{
    int protection = PROT_READ;
    for (const Elf64_Phdr *s = info->dlpi_phdr; s < info->dlpi_phdr + info->dlpi_phnum; s++) {
        uintptr_t start = info->dlpi_addr + s->p_vaddr, end = start + s->p_memsz;
        if (s->p_type == PT_GNU_RELRO && address >= (start & -page_size) &&
            address < (end & -page_size))
            return PROT_READ;
        if (s->p_type == PT_LOAD && address >= start && address < end)
            protection |=
                (s->p_flags & PF_W ? PROT_WRITE : 0) | (s->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

bool module_write(const struct dynamic_module *module, uint64_t *word, uint64_t value)
{
    uintptr_t page_size = getauxval(AT_PAGESZ), page = (uintptr_t)word & -page_size;
    int usual = protection_at(module->info, (uintptr_t)word, page_size);
    bool is_protected = !(usual & PROT_WRITE);
    if (is_protected && SYSTEM_CALL(CALL_MPROTECT, page, page_size, usual | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (is_protected)
        SYSTEM_CALL(CALL_MPROTECT, page, page_size, usual);
    return true;
}

bool module_redirect(const struct dynamic_module *module, const struct redirection *redirections,
                     size_t count)
{
    uintptr_t page_size = getauxval(AT_PAGESZ), start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = module_function(module, redirections[i].name);
        if (!symbol)
            return false;
        start = (uintptr_t)symbol < start ? (uintptr_t)symbol : start;
        end = (uintptr_t)(symbol + 1) > end ? (uintptr_t)(symbol + 1) : end;
    }
    int usual = protection_at(module->info, start, page_size);
    start &= -page_size;
    if (SYSTEM_CALL(CALL_MPROTECT, start, end - start, usual | PROT_WRITE) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        module_function(module, redirections[i].name)->st_value =
            redirections[i].target - module->info->dlpi_addr;
    SYSTEM_CALL(CALL_MPROTECT, start, end - start, usual);
    return true;
}

bool module_rebind(const struct dynamic_module *module, uintptr_t (*replace)(uintptr_t))
{
    bool ok = true;
    for (size_t table = 0; table < 2; table++) {
        for (size_t i = 0; module->relocations[table].items && i < module->relocations[table].count;
             i++) {
            const Elf64_Rela *relocation = &module->relocations[table].items[i];
            uint64_t type = ELF64_R_TYPE(relocation->r_info);
            uint64_t *word = (uint64_t *)(module->info->dlpi_addr + relocation->r_offset);
            if ((type != GOT_ENTRY && type != PLT_ENTRY && type != POINTER) ||
                (uintptr_t)word % sizeof *word)
                continue;
            uintptr_t replacement = replace(*word);
            if (replacement)
                ok &= module_write(module, word, replacement);
        }
    }
    return ok;
}
