/* Points vtable entries at the copies, which saves a virtual call the jump at the patched entry.
 * The loader's arrays of constructors and destructors count as vtables.
 *
 * A program can read an entry, through a bound member function for example. So an entry changes
 * only if no comparison of function pointers can tell. docs/architecture.md lists the conditions;
 * in short, all references to the function are known, all get the same new value, and no other
 * function gets that value. */
#include "base/sort.h"
#include "rewrite/load/references.h"
#include "rewrite/passes/passes.h"

enum { WORD = 8 };

/* An array with fewer entries leads to too few pages to matter. */
enum { FEWEST_CONSTRUCTORS = 16 };

struct finder {
    const struct binary *binary;
    struct bitmap in_vtable;
    struct bitmap stored_elsewhere; /* functions to which something but a plain entry points */
    VECTOR(struct vtable_entry) entries[WORKER_LIMIT];
};

/* Only a symbol proves where a vtable ends (Itanium C++ ABI, section 5.1.4). */
static bool mark_vtables(struct finder *f, const struct symbol_table *symbols)
{
    bool found = false;
    for (size_t i = 1; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol_name(symbols, symbol);
        if (strncmp(name, "_ZTV", 4) == 0 || strncmp(name, "_ZTC", 4) == 0) {
            bitmap_set_range(&f->in_vtable, symbol->st_value, symbol->st_value + symbol->st_size);
            found = true;
        }
    }
    return found;
}

/* Each constructor lies on another page of the original code, so its patch costs a page fault. */
static bool mark_constructor_arrays(struct finder *f, uint64_t fewest)
{
    const struct image *image = &f->binary->image;
    bool found = false;
    for (const Elf64_Shdr *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (section_is_constructor_array(section) && section->sh_size / WORD >= fewest) {
            bitmap_set_range(&f->in_vtable, section->sh_addr, section->sh_addr + section->sh_size);
            found = true;
        }
    }
    return found;
}

static void note_pointer(void *context, uint64_t from, uint64_t to, unsigned worker)
{
    struct finder *f = context;
    uint64_t value, offset;
    if (to - f->stored_elsewhere.start >= f->stored_elsewhere.size)
        return;
    if (from % WORD == 0 && bitmap_test(&f->in_vtable, from) &&
        read_pointer(&f->binary->image, &f->binary->relocations, from, &value, &offset))
        VECTOR_PUSH(&f->entries[worker], (struct vtable_entry){from, offset, to});
    else
        bitmap_set(&f->stored_elsewhere, to);
}

/* kcfi, -fsanitize=function and LLVM's prefix data put words before a function, which callers read
 * through the pointer. kcfi disguises its word as an instruction. */
static bool has_prefix_data(const struct binary *binary, uint32_t index)
{
    const struct fragment *fragment = &binary->fragments.items[index];
    if (index == 0 || (fragment[-1].name && strncmp(fragment[-1].name, "__cfi_", 6) == 0))
        return true;
    uint64_t previous_end = fragment[-1].address + fragment[-1].size;
    if (image_section_at(&binary->image, previous_end) !=
        image_section_at(&binary->image, fragment->address))
        return true;
    struct code gap = code_before(code_at(binary, previous_end), fragment->address - previous_end);
    for (struct insn insn; gap.size > 0; gap = code_from(gap, insn.size)) {
        binary->arch->decode(gap, &insn);
        if (!insn_is_padding(&insn))
            return true;
    }
    return false;
}

static bool may_retarget(const struct finder *f, const struct planned_function *function,
                         uint64_t address)
{
    const struct binary *binary = f->binary;
    /* A folded function would get the address that its representative has. */
    return function && function->fragment_count && address == planned_address(function) &&
           !bitmap_test(&binary->address_taken, address) &&
           !bitmap_test(&f->stored_elsewhere, address) &&
           !has_prefix_data(binary, function->cfg->function->fragments[0]);
}

void retarget_vtables(struct plan *plan)
{
    if (plan->settings->keeps_vtables_and_plt)
        return;
    const struct binary *binary = plan->binary;
    const struct image *image = &binary->image;
    struct finder *f = ALLOCATE(struct finder, 1);
    f->binary = binary;
    f->in_vtable = bitmap_make_sparse(image->start, image->end);
    f->stored_elsewhere = bitmap_make_sparse(image->code_start, image->code_end);
    bool has_entries =
        mark_constructor_arrays(f, plan->settings->shuffle_seed ? 1 : FEWEST_CONSTRUCTORS);
    has_entries |= mark_vtables(f, image->symtab.count ? &image->symtab : &image->dynsym);
    /* A program that knows where its code ends can test whether a pointer lies in it. */
    if (has_entries && !bitmap_test(&binary->address_taken, image->code_end))
        for_each_stored_address(binary, note_pointer, f);
    for (unsigned worker = 0; worker < WORKER_LIMIT; worker++) {
        for (size_t i = 0; i < f->entries[worker].count; i++) {
            const struct vtable_entry *entry = &f->entries[worker].items[i];
            const struct planned_function *function =
                planned(plan, function_at(binary, entry->original));
            if (may_retarget(f, function, entry->original)) {
                VECTOR_PUSH(&plan->vtable_entries, *entry);
                plan->functions[planned_index(plan, function)].is_in_vtables = true;
            }
        }
        VECTOR_FREE(&f->entries[worker]);
    }
    VECTOR_SORT_BY_KEY(&plan->vtable_entries);
    bitmap_free(&f->in_vtable);
    bitmap_free(&f->stored_elsewhere);
    free(f);
}
