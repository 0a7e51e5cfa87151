/* LLVM and heap profiles. */
#include "merge/llvm_job.h"
#include "profile/call_trees.h"
#include "profile/heap/load.h"
#include "profile/heap/select.h"
#include "profile/llvm/correlate.h"
#include "profile/llvm/load.h"
#include "report/heap/report.h"
#include "report/llvm_counts.h"
#include "report/view/view.h"

enum { DEFAULT_DEPTH = 8 };

const char *const HEAP_ORDER_NAMES[] = {"bytes",   "allocations", "accesses", "peak",
                                        "unfreed", "short-lived", "at-peak",  NULL};
static const enum heap_field ORDER_FIELDS[] = {
    HEAP_TOTAL_SIZE,   HEAP_ALLOC_COUNT,       HEAP_TOTAL_ACCESSES, HEAP_PEAK_SIZE,
    HEAP_UNFREED_SIZE, HEAP_SHORT_LIVED_COUNT, HEAP_AT_PEAK_SIZE};

/* From the binaries, or else from the counters beside the heap profile. */
static bool find_heap_names(struct llvm_profile *profile, const const_string_vector *binaries,
                            struct error *err)
{
    struct heap_profile *heap = &profile->heap;
    for (size_t i = 0; i < binaries->count && heap->functions.count; i++)
        if (!heap_name_functions(heap, binaries->items[i], err))
            return false;
    for (size_t i = 0; i < profile->functions.count && heap->functions.count; i++) {
        const char *name = profile->functions.items[i].name, *separator = strrchr(name, ';');
        struct heap_function function = {.name = separator ? separator + 1 : name};
        function.guid = heap_guid(function.name);
        if (table_find(&heap->function_index, function.guid) != NO_INDEX)
            heap_intern_function(heap, function);
    }
    return true;
}

/* The caller frees `profile` even after a failure. A merged file keeps its two heap profiles. */
static bool read_profile(const struct file *file, const struct view *view,
                         enum heap_purpose purpose, struct llvm_profile *profile, struct error *err)
{
    const const_string_vector *binaries = &view->binaries;
    if (heap_is_capture(file->data, file->size)) {
        struct heap_capture capture = {0};
        bool ok = load_heap_capture(file, binaries, purpose, &capture, &profile->heap,
                                    view->listener, err);
        heap_capture_free(&capture);
        return ok;
    }
    struct llvm_correlator *correlator = llvm_correlator_new(binaries->items, binaries->count);
    bool ok = llvm_read(file, correlator, profile, err) &&
              (profile->heap.full || find_heap_names(profile, binaries, err));
    llvm_correlator_free(correlator);
    if (ok)
        llvm_sum_records(profile);
    return ok;
}

static bool select_threads(const struct file *file, const struct view *view,
                           struct heap_profile *heap, struct error *err)
{
    heap_losses_warn(&heap->losses, file->path, view->listener);
    if (!thread_filter_is_set(&view->threads) && !view->grouping)
        return true;
    if (!heap->history.threads.count)
        return FAIL(err, file->path,
                    "name a profile that `hone heap` wrote, or a folder of them, not their merge",
                    "it does not tell processes and threads apart");
    if (!thread_filter_check(&view->threads, &heap->history.threads, file->path, err))
        return false;
    heap_profile_select(heap, &view->threads);
    return true;
}

static bool load(const struct file *file, const struct view *view, struct llvm_profile *profile,
                 struct error *err)
{
    if (!read_profile(file, view, HEAP_FOR_PEOPLE, profile, err))
        return false;
    heap_profile_prefer_full(&profile->heap);
    return select_threads(file, view, &profile->heap, err);
}

static bool has_counters(const struct llvm_profile *profile)
{
    return profile->functions.count || !profile->heap.fields;
}

static bool prepare_heap_report(const struct file *file, const struct heap_profile *heap,
                                const struct view *view, struct heap_report *report,
                                struct error *err)
{
    *report = (struct heap_report){view->top,
                                   view->heap.depth ?: DEFAULT_DEPTH,
                                   ORDER_FIELDS[view->heap.order],
                                   HEAP_DEFAULT_LIMITS,
                                   view->text,
                                   view->json,
                                   !view->heap.verbatim,
                                   view->grouping,
                                   view->heap.timeline};
    const char *cold_lifetime = view->heap.cold_lifetime;
    if (cold_lifetime && (!*cold_lifetime || cold_lifetime[strspn(cold_lifetime, "0123456789")]))
        return FAIL(err, NULL, NULL, "--cold-lifetime takes a whole number, not '%s'",
                    cold_lifetime);
    if (cold_lifetime)
        report->limits.cold_lifetime = strtoull(cold_lifetime, NULL, 10);
    if (heap->functions.count && !heap->functions.items[0].name)
        tell_note(view->listener, "%s has only the hashes of names; name its binary with --binary",
                  file->path);
    if (report->has_timeline && !heap_has_timeline(heap))
        return FAIL(err, file->path,
                    "name a profile that this release's `hone heap` wrote, not a merge",
                    "it has no timeline");
    return heap->fields & HEAP_BIT(report->order) ||
           FAIL(err, file->path, "sort by bytes or allocations", "it has no figure for '%s'",
                HEAP_ORDER_NAMES[view->heap.order]);
}

/* Beside counters, the heap's members get an object of their own. */
static void begin_heap_part(const struct view *view, bool after_counters)
{
    if (after_counters && view->json)
        json_begin_object(view->json, "heap");
    else if (after_counters)
        buffer_u8(view->text, '\n');
}

static void end_heap_part(const struct view *view, bool after_counters)
{
    if (after_counters && view->json)
        json_end_object(view->json);
}

static bool show(const struct file *file, struct view *view, struct error *err)
{
    struct llvm_profile profile = {0};
    struct heap_report report;
    bool ok = load(file, view, &profile, err);
    if (ok && has_counters(&profile))
        report_llvm_counts(&profile, view->top, view->text, view->json);
    if (ok && profile.heap.fields &&
        (ok = prepare_heap_report(file, &profile.heap, view, &report, err))) {
        begin_heap_part(view, has_counters(&profile));
        report_heap_contexts(&profile.heap, &report);
        end_heap_part(view, has_counters(&profile));
    }
    llvm_profile_free(&profile);
    return ok;
}

static bool read_tree(const struct file *file, const struct view *view, struct call_tree *tree,
                      struct error *err)
{
    struct llvm_profile profile = {0};
    bool ok = load(file, view, &profile, err);
    if (ok && profile.heap.fields)
        call_tree_of_heap(tree, &profile.heap);
    else if (ok)
        call_tree_of_llvm_counters(tree, &profile);
    if (ok && profile.heap.fields && profile.functions.count)
        tell_note(view->listener, "%s has counters too; this is its heap profile", file->path);
    llvm_profile_free(&profile);
    return ok;
}

static bool compare(const struct file *const *files, struct llvm_profile *a,
                    const struct llvm_profile *b, struct view *view, struct error *err)
{
    bool with_counters = has_counters(a) && has_counters(b);
    bool with_heap = a->heap.fields && b->heap.fields;
    if (!with_counters && !with_heap)
        return FAIL(err, files[has_counters(b)]->path, "compare two profiles of one kind",
                    "it has only counters, but %s is a heap profile",
                    files[!has_counters(b)]->path);
    if (with_counters && (a->flags ^ b->flags) & LLVM_IR && a->functions.count &&
        b->functions.count)
        return FAIL(err, files[!(a->flags & LLVM_IR)]->path, "compare builds with the same flags",
                    "it has IR-level counters, but %s has front-end counters",
                    files[!(b->flags & LLVM_IR)]->path);
    if (with_counters)
        report_llvm_difference(a, b, view->top, view->text, view->json);
    if (!with_heap)
        return true;
    struct heap_report report;
    if (!prepare_heap_report(files[0], &a->heap, view, &report, err) ||
        !prepare_heap_report(files[1], &b->heap, view, &report, err))
        return false;
    begin_heap_part(view, with_counters);
    report_heap_difference(&a->heap, &b->heap, &report);
    end_heap_part(view, with_counters);
    return true;
}

/* A raw profile can match the stacks of an indexed file that has only the compiler's frames if it
 * loses the same frames. So the indexed files are read first. */
static bool load_pair(const struct file *const *files, const struct view *view,
                      struct llvm_profile *profiles, struct error *err)
{
    enum heap_purpose purpose = HEAP_FOR_PEOPLE;
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < 2; i++) {
            bool is_raw = heap_is_capture(files[i]->data, files[i]->size);
            if (is_raw == round && !read_profile(files[i], view, purpose, &profiles[i], err))
                return false;
            if (!is_raw && !profiles[i].heap.full)
                purpose = HEAP_FOR_COMPILER;
        }
    }
    for (size_t i = 0; i < 2; i++) {
        /* A folder has nothing but its full profile. */
        if (purpose == HEAP_FOR_PEOPLE || profiles[i].heap.sites.count == 0)
            heap_profile_prefer_full(&profiles[i].heap);
        if (!select_threads(files[i], view, &profiles[i].heap, err))
            return false;
    }
    return true;
}

static bool diff(const struct file *a, const struct file *b, struct view *view, struct error *err)
{
    const struct file *files[] = {a, b};
    struct llvm_profile profiles[2] = {0};
    bool ok = load_pair(files, view, profiles, err) &&
              compare(files, &profiles[0], &profiles[1], view, err);
    llvm_profile_free(&profiles[0]);
    llvm_profile_free(&profiles[1]);
    return ok;
}

const struct renderer renderer_llvm = {.show = show, .diff = diff, .tree = read_tree};
