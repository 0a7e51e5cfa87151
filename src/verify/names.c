#include "verify/names.h"

#include "elf/dynamic_names.h"

/* What the output has where the input has the table of that tag. NULL if the file lacks a part. */
static const void *in_output(const struct verifier *v, int64_t tag, size_t size)
{
    struct cursor bytes = image_bytes_at(&v->output, image_dynamic(&v->input, tag)->d_un.d_ptr);
    return cursor_bytes(&bytes, size);
}

static bool is_same_name(const struct symbol_table *old, uint32_t old_offset, const char *names,
                         uint32_t offset)
{
    return old_offset < old->names_size && offset < old->names_size
               ? strcmp(old->names + old_offset, names + offset) == 0
               : old_offset == offset;
}

static bool is_unchanged(const struct symbol_table *old, const Elf64_Sym *symbols,
                         const char *names)
{
    for (size_t i = 0; i < old->count; i++)
        if (symbols[i].st_name != old->symbols[i].st_name)
            return false;
    return memcmp(names, old->names, old->names_size) == 0;
}

bool check_dynamic_names(struct checker *c, struct symbol_table *ordered)
{
    const struct verifier *v = c->v;
    const struct symbol_table *old = &v->input.dynsym;
    *ordered = *old;
    if (!has_plain_dynamic_names(&v->input))
        return true;
    const char *names = in_output(v, DT_STRTAB, old->names_size);
    const void *symbols = in_output(v, DT_SYMTAB, old->count * sizeof(Elf64_Sym));
    if (!names || !symbols || (uintptr_t)symbols % _Alignof(Elf64_Sym) ||
        is_unchanged(old, symbols, names))
        return true;
    ordered->names = names;
    ordered->symbols = symbols;
    u32_vector others = {0};
    const Elf64_Dyn *table = image_dynamic(&v->input, DT_STRTAB),
                    *used = image_dynamic(&v->output, DT_STRTAB);
    bool ok = used && used->d_un.d_ptr == table->d_un.d_ptr && !names[old->names_size - 1] &&
              list_other_name_offsets(&v->input, &others);
    for (size_t i = 0; ok && i < others.count; i++)
        ok = is_same_name(old, others.items[i], names, others.items[i]);
    for (size_t i = 0; ok && i < old->count; i++)
        ok = is_same_name(old, old->symbols[i].st_name, names, ordered->symbols[i].st_name);
    VECTOR_FREE(&others);
    return ok || violate(c, VERIFY_EDITS, table->d_un.d_ptr,
                         "a symbol, library or version has another name in .dynstr");
}

const uint8_t *end_of_name_edit(const struct symbol_table *dynsym, const uint8_t *byte)
{
    if ((uintptr_t)byte - (uintptr_t)dynsym->names < dynsym->names_size)
        return (const uint8_t *)dynsym->names + dynsym->names_size;
    uintptr_t offset = (uintptr_t)byte - (uintptr_t)dynsym->symbols;
    uintptr_t field = offset % sizeof(Elf64_Sym) - offsetof(Elf64_Sym, st_name);
    return offset < dynsym->count * sizeof(Elf64_Sym) && field < sizeof(Elf64_Word)
               ? byte - field + sizeof(Elf64_Word)
               : NULL;
}
