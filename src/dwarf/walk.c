#include "dwarf/walk.h"

enum { NESTING_LIMIT = 256 };

struct walk {
    int tag;
    die_visit *visit;
    void *context;
};

static void walk_children(const struct walk *walk, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == walk->tag)
            walk->visit(walk->context, &die);
        if (depth < NESTING_LIMIT)
            walk_children(walk, &die, depth + 1);
    }
}

bool walk_dies(const struct debug_file *file, int tag, die_visit *visit, void *context)
{
    struct arena arena = {0};
    Dwarf *dwarf = debug_file_has_dwarf(file) ? debug_file_begin_dwarf(file, &arena) : NULL;
    bool found = dwarf != NULL;
    Dwarf_Die unit;
    Dwarf_CU *at = NULL;
    while (found && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0)
        walk_children(&(struct walk){tag, visit, context}, &unit, 0);
    dwarf_end(dwarf);
    arena_free(&arena);
    return found;
}
