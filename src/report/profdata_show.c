#include "base/sort.h"
#include "profile/llvm/summary.h"
#include "profile/llvm/text.h"
#include "report/profdata.h"

#include <inttypes.h>

static const struct {
    const char *count, *results, *statistics;
} KIND_WORDS[LLVM_VALUE_KINDS] = {
    [LLVM_CALL_TARGET] = {"Indirect Call Site Count", "Indirect Target Results",
                          "indirect call sites profile"},
    [LLVM_VTABLE] = {"Number of instrumented vtables", "VTable Results", "vtable profile"},
    [LLVM_MEMORY_SIZE] = {"Number of Memory Intrinsics Calls", "Memory Intrinsic Size Results",
                          "memory intrinsic calls sizes profile"},
};
static const unsigned KIND_ORDER[] = {LLVM_CALL_TARGET, LLVM_VTABLE, LLVM_MEMORY_SIZE};

struct site_statistics {
    uint64_t site_count, used_count, value_count;
    u64_vector histogram; /* sites by their number of values, less 1 */
};

struct hot_function {
    uint64_t largest;
    const char *name;
};

struct listing {
    const struct llvm_profile *profile;
    const struct profdata_show *show;
    struct buffer *out;
    struct llvm_symbols symbols;
    struct llvm_summary summary;
    struct site_statistics sites[LLVM_VALUE_KINDS];
    VECTOR(struct hot_function) hottest;
    uint64_t shown_count, below_count;
};

static void count_site(struct site_statistics *statistics, const struct llvm_site *site)
{
    statistics->site_count++;
    statistics->used_count += site->count > 0;
    statistics->value_count += site->count;
    while (statistics->histogram.count < site->count)
        VECTOR_PUSH(&statistics->histogram, 0);
    if (site->count)
        statistics->histogram.items[site->count - 1]++;
}

static void show_sites(struct listing *l, const struct llvm_function *function, unsigned kind)
{
    buffer_printf(l->out, "    %s:\n", KIND_WORDS[kind].results);
    for (uint32_t i = 0; i < function->site_counts[kind]; i++) {
        const struct llvm_site *site = llvm_site_at(function, kind, i);
        count_site(&l->sites[kind], site);
        uint64_t total = 0;
        for (uint32_t j = 0; j < site->count; j++)
            total += site->values[j].count;
        for (uint32_t j = 0; j < site->count; j++) {
            struct llvm_value value = site->values[j];
            buffer_printf(l->out, "\t[ %2" PRIu32 ", ", i);
            if (kind == LLVM_MEMORY_SIZE)
                buffer_printf(l->out, "%4" PRIu64, value.value);
            else
                buffer_text(l->out, llvm_symbols_find(&l->symbols, value.value) ?: "");
            buffer_printf(l->out, ", %10" PRId64 " ] (%.2f%%)\n", (int64_t)value.count,
                          (double)value.count * 100 / (double)MAXIMUM(total, 1));
        }
    }
}

static void show_heading(struct listing *l, const struct llvm_function *function)
{
    if (l->shown_count++ == 0)
        buffer_text(l->out, "Counters:\n");
    buffer_printf(l->out, "  %s:\n    Hash: 0x%016" PRIx64 "\n    Counters: %" PRIu32,
                  function->name, function->hash, function->counter_count);
}

static bool shows_kind(const struct listing *l, const struct llvm_function *function, unsigned kind)
{
    return l->show->value_sites[kind] && (kind != LLVM_MEMORY_SIZE || function->site_counts[kind]);
}

static void show_details(struct listing *l, const struct llvm_function *function)
{
    uint32_t first_block = l->profile->flags & LLVM_IR ? 0 : 1;
    show_heading(l, function);
    buffer_u8(l->out, '\n');
    if (first_block)
        buffer_printf(l->out, "    Function count: %" PRIu64 "\n", function->counters[0]);
    for (size_t i = 0; i < LLVM_VALUE_KINDS; i++)
        if (shows_kind(l, function, KIND_ORDER[i]))
            buffer_printf(l->out, "    %s: %" PRIu32 "\n", KIND_WORDS[KIND_ORDER[i]].count,
                          function->site_counts[KIND_ORDER[i]]);
    if (l->show->counts) {
        buffer_text(l->out, "    Block counts: [");
        for (uint32_t i = first_block; i < function->counter_count; i++)
            buffer_printf(l->out, "%s%" PRIu64, i > first_block ? ", " : "", function->counters[i]);
        buffer_text(l->out, "]\n");
    }
    for (size_t i = 0; i < LLVM_VALUE_KINDS; i++)
        if (shows_kind(l, function, KIND_ORDER[i]))
            show_sites(l, function, KIND_ORDER[i]);
}

/* Releases before 22 keep the hottest in a binary heap with the coldest on top, and that decides
 * the order of equals. These two move its items as libstdc++ does. */
static void heap_push(struct hot_function *heap, size_t hole, struct hot_function item)
{
    for (; hole > 0 && heap[(hole - 1) / 2].largest > item.largest; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

/* Moves the coldest to the end. */
static void heap_pop(struct hot_function *heap, size_t count)
{
    struct hot_function coldest = heap[0], last = heap[--count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && heap[child + 1].largest <= heap[child].largest;
        heap[hole] = heap[child];
    }
    heap_push(heap, hole, last);
    heap[count] = coldest;
}

static void consider_hottest(struct listing *l, struct hot_function function)
{
    if (l->show->release >= PROFDATA_NEWEST_RELEASE) {
        function.largest = ~function.largest; /* so that the hottest sort first */
        VECTOR_PUSH(&l->hottest, function);
        return;
    }
    if (l->hottest.count == l->show->topn) {
        if (function.largest <= l->hottest.items[0].largest)
            return;
        heap_pop(l->hottest.items, l->hottest.count--);
    }
    VECTOR_PUSH(&l->hottest, function);
    heap_push(l->hottest.items, l->hottest.count - 1, function);
}

static void sort_hottest(struct listing *l)
{
    if (l->show->release < PROFDATA_NEWEST_RELEASE) {
        for (size_t count = l->hottest.count; count > 1; count--)
            heap_pop(l->hottest.items, count);
        return;
    }
    VECTOR_SORT_BY_KEY(&l->hottest);
    l->hottest.count = MINIMUM(l->hottest.count, l->show->topn);
    for (size_t i = 0; i < l->hottest.count; i++)
        l->hottest.items[i].largest = ~l->hottest.items[i].largest;
}

static void show_hottest(struct listing *l)
{
    sort_hottest(l);
    buffer_printf(l->out, "Top %" PRIu64 " functions with the largest internal block counts: \n",
                  l->show->topn);
    for (size_t i = 0; i < l->hottest.count; i++)
        buffer_printf(l->out, "  %s, max count = %" PRIu64 "\n", l->hottest.items[i].name,
                      l->hottest.items[i].largest);
}

static void visit_function(struct listing *l, const struct llvm_function *function)
{
    const struct profdata_show *show = l->show;
    bool is_chosen = show->all_functions ||
                     (show->function && *show->function && strstr(function->name, show->function));
    if (is_chosen && show->text) {
        llvm_write_text_function(function, &l->symbols, l->out);
        return;
    }
    llvm_summary_add(&l->summary, function);
    uint64_t largest = llvm_largest_counter(function);
    if (show->covered) {
        if (largest)
            buffer_printf(l->out, "%s\n", function->name);
    } else if (llvm_is_pseudo(function)) {
        if (is_chosen) {
            show_heading(l, function);
            buffer_printf(l->out, "    <Pseudo%s>\n",
                          function->counters[0] == LLVM_PSEUDO_HOT ? "Hot" : "Warm");
        }
    } else if (largest < show->value_cutoff) {
        l->below_count++;
        if (show->list_below_cutoff)
            buffer_printf(l->out, "  %s: (Max = %" PRIu64 " Sum = %" PRIu64 ")\n", function->name,
                          largest, llvm_counter_sum(function));
    } else if (!show->list_below_cutoff) {
        if (show->topn)
            consider_hottest(l, (struct hot_function){largest, function->name});
        if (is_chosen)
            show_details(l, function);
    }
}

static void show_block_totals(const struct listing *l)
{
    buffer_printf(l->out, "Total number of blocks: %" PRIu64 "\nTotal count: %" PRIu64 "\n",
                  l->summary.counter_count, l->summary.total);
}

static void show_cutoff_totals(const struct listing *l)
{
    const char *format = "Number of functions with maximum count";
    uint64_t cutoff = l->show->value_cutoff;
    if (cutoff)
        buffer_printf(l->out, "%s (< %" PRIu64 "): %" PRIu64 "\n%s (>= %" PRIu64 "): %" PRIu64 "\n",
                      format, cutoff, l->below_count, format, cutoff,
                      l->summary.function_count - l->below_count);
}

static void show_totals(const struct listing *l)
{
    const struct profdata_show *show = l->show;
    uint64_t flags = l->profile->flags;
    buffer_printf(l->out, "Instrumentation level: %s", flags & LLVM_IR ? "IR" : "Front-end");
    if (flags & LLVM_IR)
        buffer_printf(l->out, "  entry_first = %d", (flags & LLVM_ENTRY_FIRST) != 0);
    if (flags & LLVM_IR && show->release >= PROFDATA_WITH_LOOP_ENTRIES)
        buffer_printf(l->out, "  instrument_loop_entries = %d", (flags & LLVM_LOOP_ENTRIES) != 0);
    buffer_u8(l->out, '\n');
    if (show->all_functions || (show->function && *show->function))
        buffer_printf(l->out, "Functions shown: %" PRIu64 "\n", l->shown_count);
    buffer_printf(l->out, "Total functions: %" PRIu64 "\n", l->summary.function_count);
    if (show->release < PROFDATA_WITH_TOTALS)
        show_cutoff_totals(l);
    buffer_printf(
        l->out, "Maximum function count: %" PRIu64 "\nMaximum internal block count: %" PRIu64 "\n",
        l->summary.largest_first, l->summary.largest_later);
    if (show->release >= PROFDATA_WITH_TOTALS) {
        show_block_totals(l);
        show_cutoff_totals(l);
    }
}

static void show_site_statistics(const struct listing *l, unsigned kind)
{
    const struct site_statistics *sites = &l->sites[kind];
    buffer_printf(l->out,
                  "Statistics for %s:\n  Total number of sites: %" PRIu64
                  "\n  Total number of sites with values: %" PRIu64
                  "\n  Total number of profiled values: %" PRIu64
                  "\n  Value sites histogram:\n\tNumTargets, SiteCount\n",
                  KIND_WORDS[kind].statistics, sites->site_count, sites->used_count,
                  sites->value_count);
    for (size_t i = 0; i < sites->histogram.count; i++)
        if (sites->histogram.items[i])
            buffer_printf(l->out, "\t%zu, %" PRIu64 "\n", i + 1, sites->histogram.items[i]);
}

static void show_detailed_summary(struct listing *l)
{
    const u64_vector *given = &l->show->cutoffs;
    size_t count = given->count ? given->count : LLVM_CUTOFF_COUNT;
    struct llvm_cutoff *cutoffs = ALLOCATE(struct llvm_cutoff, count);
    for (size_t i = 0; i < count; i++)
        cutoffs[i].share = given->count ? given->items[i] : LLVM_CUTOFFS[i];
    llvm_summary_finish(&l->summary, cutoffs, count);
    bool is_old = l->show->release < PROFDATA_WITH_TOTALS;
    if (is_old)
        show_block_totals(l);
    buffer_text(l->out, "Detailed summary:\n");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(l->out, "%" PRIu64 " blocks ", cutoffs[i].counter_count);
        if (!is_old)
            buffer_printf(l->out, "(%.2f%%) ",
                          (double)(100 * (float)cutoffs[i].counter_count /
                                   (float)MAXIMUM(l->summary.counter_count, 1)));
        buffer_printf(l->out, "with count >= %" PRIu64 " account for %.6g%s of the total counts.\n",
                      cutoffs[i].least, (double)((float)cutoffs[i].share / LLVM_CUTOFF_SCALE * 100),
                      is_old ? " percentage" : "%");
    }
    free(cutoffs);
}

static void show_binary_ids(const struct llvm_profile *profile, struct buffer *out)
{
    if (profile->binary_ids.count)
        buffer_text(out, "Binary IDs: \n");
    for (size_t i = 0; i < profile->binary_ids.count; i++) {
        for (size_t j = 0; j < profile->binary_ids.items[i].size; j++)
            buffer_printf(out, "%02x", profile->binary_ids.items[i].bytes[j]);
        buffer_u8(out, '\n');
    }
}

static void show_traces(const struct listing *l)
{
    const struct llvm_profile *profile = l->profile;
    buffer_printf(l->out, "Temporal Profile Traces (samples=%zu seen=%" PRIu64 "):\n",
                  profile->traces.count, profile->traces_seen);
    for (size_t i = 0; i < profile->traces.count; i++) {
        const struct llvm_trace *trace = &profile->traces.items[i];
        buffer_printf(l->out, "  Temporal Profile Trace %zu (weight=%" PRIu64 " count=%zu):\n", i,
                      trace->weight, trace->functions.count);
        for (size_t j = 0; j < trace->functions.count; j++)
            buffer_printf(l->out, "    %s\n",
                          llvm_symbols_find(&l->symbols, trace->functions.items[j]) ?: "");
    }
}

static void show_ending(struct listing *l)
{
    const struct profdata_show *show = l->show;
    const struct llvm_profile *profile = l->profile;
    show_totals(l);
    if (show->topn)
        show_hottest(l);
    for (size_t i = 0; i < LLVM_VALUE_KINDS; i++)
        if (l->shown_count && show->value_sites[KIND_ORDER[i]])
            show_site_statistics(l, KIND_ORDER[i]);
    if (show->detailed_summary)
        show_detailed_summary(l);
    if (show->binary_ids)
        show_binary_ids(profile, l->out);
    /* Of a raw file, llvm-profdata prints the flags too. */
    if (show->profile_version)
        buffer_printf(l->out, "Profile version: %" PRIu64 "\n",
                      profile->version | (profile->format == LLVM_RAW ? profile->flags : 0));
    if (show->traces)
        show_traces(l);
}

void profdata_show(const struct llvm_profile *profile, const struct profdata_show *show,
                   struct buffer *out)
{
    struct listing l = {.profile = profile, .show = show, .out = out};
    bool is_ir = profile->flags & LLVM_IR;
    llvm_symbols_build(&l.symbols, profile);
    if (show->list_below_cutoff)
        buffer_printf(out,
                      "The list of functions with the maximum counter less than %" PRIu64 ":\n",
                      show->value_cutoff);
    if (show->text && is_ir)
        buffer_text(out, ":ir\n");
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        if (!is_ir || !(function->hash & LLVM_HASH_CONTEXT_SENSITIVE) == !show->showcs)
            visit_function(&l, function);
    }
    if (!show->text && !show->covered)
        show_ending(&l);
    for (size_t kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        VECTOR_FREE(&l.sites[kind].histogram);
    VECTOR_FREE(&l.hottest);
    VECTOR_FREE(&l.summary.counts);
    llvm_symbols_free(&l.symbols);
}
