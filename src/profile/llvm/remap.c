#include "profile/llvm/remap.h"

#include "base/lines.h"
#include "profile/llvm/sum.h"

struct renamings {
    struct table by_old_hash;
    llvm_symbol_vector new_names;
};

static bool read_renamings(const struct file *map, struct arena *arena, struct renamings *all,
                           struct error *err)
{
    for (struct lines line = lines_make(map->data, map->size); lines_next(&line);) {
        if (line.text[0] == '#')
            continue;
        char *rest = arena_string(arena, line.text, line.length);
        const char *old = strtok_r(rest, " ", &rest), *new = strtok_r(NULL, " ", &rest);
        if (!new || strtok_r(NULL, " ", &rest))
            return FAIL(err, map->path, "write OLD_NAME NEW_NAME on each line",
                        "line %zu does not have two names", line.number);
        table_intern(&all->by_old_hash, llvm_name_hash(old, strlen(old)),
                     (uint32_t)all->new_names.count);
        VECTOR_PUSH(&all->new_names, (struct llvm_symbol){llvm_name_hash(new, strlen(new)), new});
    }
    return true;
}

bool llvm_remap_names(struct llvm_profile *profile, const struct file *map, struct error *err)
{
    struct renamings all = {0};
    bool ok = read_renamings(map, &profile->arena, &all, err);
    for (size_t i = 0; ok && all.new_names.count && i < profile->functions.count; i++) {
        struct llvm_function *function = &profile->functions.items[i];
        uint32_t index = table_find(&all.by_old_hash, function->name_hash);
        if (index != NO_INDEX) {
            function->name = all.new_names.items[index].name;
            function->name_hash = all.new_names.items[index].hash;
        }
    }
    if (ok)
        llvm_sum_records(profile);
    table_free(&all.by_old_hash);
    VECTOR_FREE(&all.new_names);
    return ok;
}
