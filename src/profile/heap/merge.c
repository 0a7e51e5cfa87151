#include "profile/heap/merge.h"

struct heap_merger heap_merger_make(enum heap_merge_goal goal, const char *const *binaries,
                                    size_t binary_count)
{
    struct heap_converter converter = {HEAP_FOR_COMPILER, binaries, .named_count = binary_count};
    struct heap_merger merger = {goal, converter, converter, .full = converter};
    merger.full.purpose = HEAP_FOR_PEOPLE;
    merger.full.keeps_history = goal == HEAP_MERGE_FOR_PEOPLE;
    return merger;
}

bool heap_merger_add(struct heap_merger *merger, const char *path,
                     const struct heap_capture *capture, uint64_t weight, struct error *err)
{
    if (merger->goal == HEAP_MERGE_FOR_PEOPLE)
        return heap_converter_add(&merger->full, path, capture, weight, err);
    if (merger->goal == HEAP_MERGE_FOR_COMPILER || capture->memprof_version)
        return heap_converter_add(&merger->strict, path, capture, weight, err);
    /* A merged file has no addresses, so a missing program could never be named afterwards. */
    if (!heap_converter_has_program(&merger->full, capture, err) ||
        !heap_converter_add(&merger->full, path, capture, weight, err))
        return false;
    heap_converter_add(&merger->lenient, path, capture, weight, &merger->unusable);
    return true;
}

static void add_and_free(struct heap_profile *sum, struct heap_profile *part, bool is_last)
{
    if (!sum->fields && is_last) {
        heap_profile_free(sum);
        *sum = *part;
        return;
    }
    heap_profile_add(sum, part, 1);
    heap_profile_free(part);
}

static bool finish_with_full(struct heap_merger *merger, struct heap_profile *part,
                             struct error *err)
{
    struct heap_profile *full = ALLOCATE(struct heap_profile, 1);
    struct error no_contexts;
    if (!heap_converter_finish(&merger->lenient, part, &no_contexts) && !*merger->unusable.cause)
        error_set(&merger->unusable, merger->lenient.first_path,
                  "for clang, build with -gmlt -fdebug-info-for-profiling",
                  "no stack reaches code with debug information");
    part->full = full;
    bool ok = heap_converter_finish(&merger->full, full, err);
    part->fields = full->fields & HEAP_FIELDS_UP_TO(HEAP_UNFREED_SIZE);
    part->lacks_accesses = full->lacks_accesses;
    part->peak_size = full->peak_size;
    part->process_count = full->process_count;
    part->unfinished_count = full->unfinished_count;
    part->losses = full->losses;
    return ok;
}

bool heap_merger_finish(struct heap_merger *merger, struct heap_profile *sum, struct error *err)
{
    struct heap_profile part = {0};
    bool has_full = merger->full.fields != 0;
    bool ok = heap_converter_finish(&merger->strict, &part, err);
    add_and_free(sum, &part, !has_full);
    if (ok && has_full) {
        part = (struct heap_profile){0};
        ok = finish_with_full(merger, &part, err);
        add_and_free(sum, &part, true);
    }
    const struct heap_converter *all[] = {&merger->strict, &merger->lenient, &merger->full};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        merger->match_problems.shallow_stacks |= all[i]->match_problems.shallow_stacks;
        merger->match_problems.missing_declarations |= all[i]->match_problems.missing_declarations;
    }
    return ok;
}

void heap_merger_free(struct heap_merger *merger)
{
    heap_converter_free(&merger->strict);
    heap_converter_free(&merger->lenient);
    heap_converter_free(&merger->full);
}
