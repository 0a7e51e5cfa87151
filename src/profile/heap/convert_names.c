/* An indexed file of LLVM's has only the hashes of names. This finds the names again. */
#include "dwarf/walk.h"
#include "profile/heap/convert.h"

#include <dwarf.h>

/* libdw takes file 0 for none, but in DWARF 5 it is the unit's own. */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (!dwarf_attr_integrate(die, DW_AT_decl_file, &attribute) ||
        dwarf_formudata(&attribute, &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static void name_function(void *context, Dwarf_Die *die)
{
    struct heap_profile *profile = context;
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    name = name ? name : dwarf_diename(die);
    if (!name || dwarf_hasattr(die, DW_AT_declaration))
        return;
    uint64_t guid = heap_guid(name);
    if (table_find(&profile->function_index, guid) == NO_INDEX)
        return;
    int line = 0;
    dwarf_decl_line(die, &line);
    heap_intern_function(profile,
                         (struct heap_function){guid, name, declaring_file(die), (uint32_t)line});
}

bool heap_name_functions(struct heap_profile *profile, const char *binary, struct error *err)
{
    struct debug_file file, separate = {0};
    if (!debug_file_open(&file, binary, err))
        return false;
    bool found = walk_dies(&file, DW_TAG_subprogram, name_function, profile) ||
                 (debug_file_find_separate(&file, binary, &separate) &&
                  walk_dies(&separate, DW_TAG_subprogram, name_function, profile));
    debug_file_close(&separate);
    debug_file_close(&file);
    return found || FAIL(err, binary, "name the binary as it was before it was stripped",
                         "it has no debug information");
}
