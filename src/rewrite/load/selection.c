#include "rewrite/load/selection.h"

#include <fnmatch.h>

/* Returns whether the name matches any function. */
static bool mark_named(const struct binary *binary, const char *name, bool *is_named)
{
    char *end;
    uint64_t address = strtoull(name, &end, 16);
    if (strncmp(name, "0x", 2) == 0 && !*end) {
        const struct function *function = function_at(binary, address);
        return function && (is_named[function_index(binary, function)] = true);
    }
    bool found = false;
    if (strncmp(name, "0x", 2) == 0 && *end == '-') {
        uint64_t limit = end[1] ? strtoull(end + 1, &end, 16) : UINT64_MAX;
        bool is_range = !*end || strcmp(end, "-") == 0;
        for (size_t i = 0; is_range && i < binary->functions.count; i++) {
            uint64_t start = function_address(binary, &binary->functions.items[i]);
            if (start >= address && start < limit)
                found = is_named[i] = true;
        }
        return found;
    }
    for (size_t i = 0; i < binary->fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[i];
        if (fragment->name && fnmatch(name, fragment->name, 0) == 0)
            found = is_named[fragment->function] = true;
    }
    return found;
}

static bool exclude(struct selection *selection, const struct binary *binary,
                    struct name_lists lists, bool excludes_named, bool may_be_unmatched,
                    struct error *err)
{
    bool *is_named = ALLOCATE(bool, binary->functions.count);
    bool ok = true;
    for (size_t i = 0; i < lists.count && ok; i++) {
        char *list = copy_string(lists.items[i]), *rest = list;
        for (const char *name; ok && (name = strsep(&rest, ","));)
            if (*name && !mark_named(binary, name, is_named) && !may_be_unmatched)
                ok = FAIL(err, binary->image.path,
                          "give a symbol as nm prints it, a pattern such as 'parse_*', or an "
                          "address such as 0x1040",
                          "no function matches '%s' of --%s", name,
                          excludes_named ? "skip" : "only");
        free(list);
    }
    for (size_t i = 0; lists.count && i < binary->functions.count; i++)
        if (is_named[i] == excludes_named)
            selection->reasons[i] = REASON_SKIPPED;
    free(is_named);
    return ok;
}

bool exclude_functions(struct selection *selection, const struct binary *binary,
                       struct name_lists only, struct name_lists skip, bool may_be_unmatched,
                       struct error *err)
{
    selection->reasons = ALLOCATE(uint8_t, binary->functions.count);
    return exclude(selection, binary, only, false, may_be_unmatched, err) &&
           exclude(selection, binary, skip, true, may_be_unmatched, err);
}

void select_function(struct selection *selection, const struct binary *binary, uint32_t function,
                     uint64_t limit)
{
    if (binary->functions.items[function].reason || selection->reasons[function])
        return;
    if (selection->functions.count < limit)
        VECTOR_PUSH(&selection->functions, function);
    else
        selection->reasons[function] = REASON_OVER_LIMIT;
}

void selection_free(struct selection *selection)
{
    free(selection->reasons);
    VECTOR_FREE(&selection->functions);
    *selection = (struct selection){0};
}
