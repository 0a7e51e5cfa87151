/* The dynamic section is edited in place, so `_DYNAMIC`, debuggers and RELRO work as before. The
 * new names go at the end of a copy of the string table. */
#include "elf/allocator_dependency.h"

#include "alloc/fallback.h"
#include "elf/dynamic_names.h"

#define SECTION_OLD_STRINGS ".hone.old_strings"

typedef VECTOR(Elf64_Dyn) entry_vector;

static Elf64_Dyn *find_entry(const entry_vector *entries, int64_t tag)
{
    for (size_t i = entries->count; i-- > 0;) /* the loader heeds the last */
        if (entries->items[i].d_tag == tag)
            return &entries->items[i];
    return NULL;
}

/* GNU ld, gold and mold leave spare entries. lld does not, so those go that loaders do without. */
static bool make_room(entry_vector *entries, size_t room)
{
    static const int64_t DISPENSABLE[] = {DT_SYMENT, DT_RELACOUNT};
    for (size_t i = 0; i < COUNT_OF(DISPENSABLE) && entries->count > room; i++) {
        Elf64_Dyn *entry = find_entry(entries, DISPENSABLE[i]);
        if (entry)
            memmove(entry, entry + 1,
                    (size_t)(entries->items + --entries->count - entry) * sizeof *entry);
    }
    return entries->count <= room;
}

/* DT_RUNPATH would switch a DT_RPATH off, so the program keeps the kind that it has. */
static void add_entries(entry_vector *entries, const struct image *input, const char *search_path,
                        struct buffer *strings)
{
    VECTOR_PUSH(entries, (Elf64_Dyn){DT_NEEDED, {strings->size}});
    buffer_string(strings, FALLBACK_LIBRARY);
    for (const Elf64_Dyn *entry = input->dynamic; entry->d_tag != DT_NULL; entry++)
        VECTOR_PUSH(entries, *entry);
    Elf64_Dyn *path = find_entry(entries, DT_RUNPATH) ?: find_entry(entries, DT_RPATH);
    const char *old = path && path->d_un.d_val < input->dynsym.names_size
                          ? input->dynsym.names + path->d_un.d_val
                          : "";
    if (path)
        path->d_un.d_val = strings->size;
    else
        VECTOR_PUSH(entries, (Elf64_Dyn){DT_RUNPATH, {strings->size}});
    buffer_printf(strings, "%s%s%s", search_path, *old ? ":" : "", old);
    buffer_u8(strings, 0);
}

static uint64_t add_string_table(struct extension *ext, const struct buffer *strings)
{
    uint32_t old = ext->input->sections[ext->input->dynsym.section].sh_link;
    ext->sections.items[old].name = SECTION_OLD_STRINGS;
    ext->sections.items[old].header.sh_type = SHT_PROGBITS;
    uint64_t address = extension_add(ext, ".dynstr", 0, 1, strings->size);
    memcpy(extension_bytes(ext, address), strings->data, strings->size);
    VECTOR_LAST(&ext->sections).header.sh_type = SHT_STRTAB;
    for (size_t i = 1; i < ext->sections.count; i++)
        if (ext->sections.items[i].header.sh_link == old)
            ext->sections.items[i].header.sh_link = (uint32_t)ext->sections.count - 1;
    return address;
}

bool add_allocator_dependency(struct extension *ext, const char *search_path, struct error *err)
{
    const struct image *input = ext->input;
    if (!has_plain_dynamic_names(input))
        return FAIL(err, input->path, NULL,
                    "its dynamic string table is not where its headers say");
    struct buffer strings = {0};
    entry_vector entries = {0};
    buffer_bytes(&strings, input->dynsym.names, input->dynsym.names_size);
    add_entries(&entries, input, search_path, &strings);
    bool ok = make_room(&entries, input->dynamic_count - 1) ||
              FAIL(err, input->path, "link it as a PIE, with any -rpath, or with GNU ld",
                   "its dynamic section has no room for another library");
    if (ok) {
        find_entry(&entries, DT_STRTAB)->d_un.d_ptr = add_string_table(ext, &strings);
        find_entry(&entries, DT_STRSZ)->d_un.d_val = strings.size;
        VECTOR_PUSH(&entries, (Elf64_Dyn){DT_NULL, {0}});
        memcpy(extension_bytes(ext, image_segment(input, PT_DYNAMIC)->p_vaddr), entries.items,
               entries.count * sizeof *entries.items);
    }
    VECTOR_FREE(&entries);
    buffer_free(&strings);
    return ok;
}
