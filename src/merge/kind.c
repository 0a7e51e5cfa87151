#include "merge/kind.h"

#include "profile/perf/recording.h"

#include <assert.h>

static const struct profile_kind *const kinds[] = {
    &kind_edges, &kind_fdata, &kind_heap, &kind_llvm, &kind_perf, NULL,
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

bool list_profile_files(const char *path, string_vector *paths, struct error *err)
{
    size_t kept = paths->count;
    bool ok = list_files(path, paths, err);
    for (size_t i = kept; i < paths->count; i++) {
        if (strcmp(paths->items[i], path) != 0 && is_recording_part(paths->items[i]))
            free(paths->items[i]);
        else
            paths->items[kept++] = paths->items[i];
    }
    paths->count = kept;
    return ok;
}

const struct profile_kind *common_kind(const struct profile_kind *a, const struct profile_kind *b)
{
    assert(a && b);
    if (a == b || b->joins == a)
        return a;
    return a->joins == b ? b : NULL;
}
