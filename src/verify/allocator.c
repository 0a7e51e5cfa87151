/* The output may need one more library, the fallback of the allocators, and may look for libraries
 * in more folders first. Every other entry, and every name, must be the original's. */
#include "verify/allocator.h"

#include "alloc/fallback.h"
#include "verify/symbols.h"

#include <stdio.h>

struct string_table {
    const char *text;
    uint64_t address, size;
};

/* Empty unless it is read-only and ends with a zero. */
static struct string_table read_string_table(const struct image *image)
{
    const Elf64_Dyn *start = image_dynamic(image, DT_STRTAB),
                    *size = image_dynamic(image, DT_STRSZ);
    if (!start || !size || !size->d_un.d_val ||
        !image_is_constant(image, start->d_un.d_ptr, size->d_un.d_val))
        return (struct string_table){0};
    const char *text = (const char *)image_bytes_at(image, start->d_un.d_ptr).data;
    return text[size->d_un.d_val - 1]
               ? (struct string_table){0}
               : (struct string_table){text, start->d_un.d_ptr, size->d_un.d_val};
}

static const char *string_of(struct string_table table, const Elf64_Dyn *entry)
{
    return entry->d_un.d_val < table.size ? table.text + entry->d_un.d_val : "";
}

bool has_new_string_table(const struct verifier *v)
{
    const Elf64_Dyn *old = image_dynamic(&v->input, DT_STRTAB),
                    *emitted = image_dynamic(&v->output, DT_STRTAB);
    return old && emitted && old->d_un.d_ptr != emitted->d_un.d_ptr;
}

/* The added folders must be absolute: an empty or relative one depends on the current folder. */
static bool take_search_path(struct verdict *verdict, const char *path, const char *old)
{
    size_t length = strlen(path), kept = *old ? strlen(old) + 1 : 0;
    if (verdict->allocator_path[0] || length <= kept ||
        (kept && (path[length - kept] != ':' || strcmp(path + length - kept + 1, old) != 0)))
        return false;
    for (size_t i = 0; i <= length - kept; i++)
        if (path[i] == '$' || ((i == 0 || path[i - 1] == ':') && path[i] != '/'))
            return false;
    snprintf(verdict->allocator_path, sizeof verdict->allocator_path, "%.*s", (int)(length - kept),
             path);
    return true;
}

struct comparison {
    struct verifier *v;
    struct string_table old_strings, strings;
};

static bool is_carried_over(const struct comparison *k, const Elf64_Dyn *old,
                            const Elf64_Dyn *emitted)
{
    if (emitted->d_tag != old->d_tag)
        return false;
    if (old->d_tag == DT_STRTAB || old->d_tag == DT_STRSZ)
        return emitted->d_un.d_val ==
               (old->d_tag == DT_STRTAB ? k->strings.address : k->strings.size);
    return emitted->d_un.d_val == old->d_un.d_val || leads_to_symbol_table(old, emitted) ||
           ((old->d_tag == DT_RUNPATH || old->d_tag == DT_RPATH) &&
            take_search_path(k->v->verdict, string_of(k->strings, emitted),
                             string_of(k->old_strings, old)));
}

/* Returns the first entry that is wrong, or else the closing one. */
static const Elf64_Dyn *compare_entries(const struct comparison *k, bool *are_right)
{
    const struct image *input = &k->v->input;
    const Elf64_Dyn *emitted = k->v->output.dynamic;
    *are_right = false;
    if (emitted->d_tag != DT_NEEDED ||
        strcmp(string_of(k->strings, emitted), FALLBACK_LIBRARY) != 0)
        return emitted;
    emitted++;
    for (const Elf64_Dyn *old = input->dynamic; old->d_tag != DT_NULL; old++) {
        if (is_carried_over(k, old, emitted))
            emitted++;
        else if (old->d_tag != DT_SYMENT && old->d_tag != DT_RELACOUNT)
            return emitted;
    }
    if (emitted->d_tag == DT_RUNPATH && !image_dynamic(input, DT_RUNPATH) &&
        !image_dynamic(input, DT_RPATH) &&
        take_search_path(k->v->verdict, string_of(k->strings, emitted), ""))
        emitted++;
    *are_right = emitted->d_tag == DT_NULL && k->v->verdict->allocator_path[0];
    return emitted;
}

size_t check_allocator_dependency(struct checker *c)
{
    struct comparison k = {c->v, read_string_table(&c->v->input), read_string_table(&c->v->output)};
    uint64_t address = image_segment(&c->v->input, PT_DYNAMIC)->p_vaddr;
    if (!k.old_strings.size || k.strings.size < k.old_strings.size ||
        memcmp(k.strings.text, k.old_strings.text, k.old_strings.size) != 0)
        return violate(c, VERIFY_EDITS, address,
                       "the dynamic string table does not start with the original's");
    bool are_right;
    size_t size =
        (size_t)(compare_entries(&k, &are_right) - c->v->output.dynamic) * sizeof(Elf64_Dyn);
    return are_right ? size + sizeof(Elf64_Dyn)
                     : violate(c, VERIFY_EDITS, address + size,
                               "an entry of the dynamic section was changed, and not to load an "
                               "allocator");
}
