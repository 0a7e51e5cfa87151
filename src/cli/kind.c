#include "cli/kind.h"

#include <assert.h>

static const struct profile_kind *const kinds[] = {
#define ENTRY(name) &kind_##name,
#include "kinds.def"
#undef ENTRY
    NULL,
};

const struct profile_kind *recognise_kind(const struct file *file, struct error *err)
{
    if (file->size == 0) {
        error_set(err, file->path, "check that the program that was to write it ran",
                  "the file is empty");
        return NULL;
    }
    const struct profile_kind *best = NULL;
    enum match best_match = MATCH_NONE;
    for (size_t i = 0; kinds[i] && best_match != MATCH_CERTAIN; i++) {
        enum match match = kinds[i]->recognise(file->data, file->size);
        if (match > best_match) {
            best = kinds[i];
            best_match = match;
        }
    }
    if (best)
        return best;
    if (file->size >= 4 && memcmp(file->data, "\177ELF", 4) == 0)
        error_set(err, file->path, "name the profile that running it wrote",
                  "it is an ELF file, not a profile");
    else
        error_set(err, file->path, "`hone show --help` lists the kinds that hone reads",
                  "it does not start like any known kind of profile");
    return NULL;
}

const struct profile_kind *common_kind(const struct profile_kind *a, const struct profile_kind *b)
{
    assert(a && b);
    if (a == b || b->joins == a)
        return a;
    return a->joins == b ? b : NULL;
}

static const struct option *options_of(const struct profile_kind *kind, enum kind_task task)
{
    return task == TASK_MERGE  ? kind->merge_options
           : task == TASK_SHOW ? kind->show_options
           : task == TASK_DIFF ? kind->diff_options
                               : kind->tree_options;
}

const struct option *kind_options(enum kind_task task)
{
    static struct option table[COUNT_OF(kinds)];
    size_t count = 0;
    for (size_t i = 0; kinds[i]; i++)
        if (options_of(kinds[i], task))
            table[count++] = (struct option){.more = options_of(kinds[i], task)};
    table[count] = (struct option){0};
    return table;
}

static const struct option *first_given(const struct option *table)
{
    for (const struct option *o = table; o && (o->name || o->more); o++) {
        const struct option *nested = first_given(o->more);
        if (nested)
            return nested;
        if ((o->flag && *o->flag) || (o->text && *o->text) || (o->list && o->list->count) ||
            (o->number && *o->number) || (o->choice && *o->choice))
            return o;
    }
    return NULL;
}

bool kind_can(const struct profile_kind *kind, enum kind_task task, const char *path,
              struct error *err)
{
    if (task == TASK_MERGE && !kind->merge)
        return FAIL(err, path, "use such files one at a time", "%s cannot be merged", kind->title);
    if (task == TASK_SHOW && !kind->show)
        return FAIL(err, path, "convert it with `hone merge` first", "%s cannot be shown",
                    kind->title);
    if (task == TASK_DIFF && !kind->diff)
        return FAIL(err, path, "look at each with `hone show`", "%s cannot be compared",
                    kind->title);
    if (task == TASK_TREE && !kind->tree)
        return FAIL(err, path, "look at it with `hone show`", "%s cannot be exported or drawn",
                    kind->title);
    for (size_t i = 0; kinds[i]; i++) {
        const struct option *given = first_given(options_of(kinds[i], task));
        if (given && !common_kind(kind, kinds[i]))
            return FAIL(err, path, "leave the option out", "--%s is for %s, and this is %s",
                        given->name, kinds[i]->title, kind->title);
    }
    return true;
}
