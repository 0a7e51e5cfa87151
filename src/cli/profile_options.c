#include "cli/profile_options.h"

#include "profile/heap/section.h"
#include "profile/llvm/indexed.h"

struct llvm_settings llvm_settings;

const struct option llvm_merge_options[] = {
    {"clang", 0, "RELEASE", "LLVM: write the indexed version of this clang, such as 19",
     .number = &llvm_settings.release, .limit = 99},
    {"indexed-version", 0, "N", "LLVM: write this indexed version, from 7 to 14",
     .number = &llvm_settings.indexed_version, .limit = LLVM_NEWEST_INDEXED},
    {"sparse", .help = "LLVM: leave out functions that never ran", .flag = &llvm_settings.sparse},
    {"memprof-version", 0, "N", "heap: write this MemProf section, from 2 to 4 (default: 3)",
     .number = &llvm_settings.memprof_version, .limit = MEMPROF_NEWEST},
    {"memprof-full-schema", .help = "heap: write every field, not only those that clang reads",
     .flag = &llvm_settings.full_schema},
    {0},
};

static struct heap_view_settings heap;

static const struct option heap_view_options[] = {
    {"sort", 0, "FIGURE", "heap: what to rank contexts by (default: bytes)", .choice = &heap.order,
     .choices = HEAP_ORDER_NAMES},
    {"depth", 0, "N", "heap: print N frames of each context (default: 8)", .number = &heap.depth},
    {"verbatim", .help = "heap: print whole names, and frames inside the standard library",
     .flag = &heap.verbatim},
    {"cold-lifetime", 0, "SECONDS", "heap: the least mean lifetime of cold blocks (default: 200)",
     .text = &heap.cold_lifetime},
    {0},
};

static const struct option heap_show_options[] = {
    {.more = heap_view_options},
    {"timeline", .help = "heap: show live bytes over time", .flag = &heap.timeline},
    {0},
};

static struct thread_filter threads;
static int grouping;

static const struct option thread_options[] = {
    {"process", 0, "PID|NAME", "keep only this process; a name may be a glob; may repeat",
     .list = &threads.processes},
    {"thread", 0, "TID|NAME", "keep only this thread; a name may be a glob; may repeat",
     .list = &threads.threads},
    {"by", 0, "GROUP", "group by process or thread", .choice = &grouping,
     .choices = THREAD_GROUPING_NAMES},
    {0},
};

static const char *event, *kallsyms;

static const struct option perf_view_options[] = {
    {"event", 'e', "NAME", "perf.data: the event to list (default: the first)", .text = &event},
    {"kallsyms", 0, "FILE", "perf.data: the /proc/kallsyms of the machine that recorded",
     .text = &kallsyms},
    {0},
};

/* The tables of all kinds are parsed together, so names must be unique and destinations must start
 * as zero. */
static const struct {
    const struct profile_kind *kind;
    const struct option *tables[TASK_COUNT];
} KINDS[] = {
    {&kind_heap, {[TASK_SHOW] = heap_show_options, [TASK_DIFF] = heap_view_options}},
    {&kind_llvm, {[TASK_MERGE] = llvm_merge_options}},
    {&kind_perf,
     {[TASK_SHOW] = perf_view_options,
      [TASK_DIFF] = perf_view_options,
      [TASK_TREE] = perf_view_options}},
};

const struct option *kind_options(enum kind_task task)
{
    static struct option table[COUNT_OF(KINDS) + 2];
    size_t count = 0;
    if (task != TASK_MERGE)
        table[count++] = (struct option){.more = thread_options};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (KINDS[i].tables[task])
            table[count++] = (struct option){.more = KINDS[i].tables[task]};
    table[count] = (struct option){0};
    return table;
}

void apply_kind_options(struct view *view)
{
    view->heap = heap;
    view->threads = threads;
    view->grouping = (enum thread_grouping)grouping;
    view->event = event;
    view->kallsyms = kallsyms;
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

bool check_kind_options(const struct profile_kind *kind, enum kind_task task, const char *path,
                        struct error *err)
{
    const struct option *for_threads = first_given(thread_options);
    if (for_threads && !common_kind(kind, &kind_heap) && kind != &kind_perf)
        return FAIL(err, path, "leave the option out",
                    "--%s needs processes and threads, and %s has none", for_threads->name,
                    kind->title);
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        const struct option *given = first_given(KINDS[i].tables[task]);
        if (given && !common_kind(kind, KINDS[i].kind))
            return FAIL(err, path, "leave the option out", "--%s is for %s, and this is %s",
                        given->name, KINDS[i].kind->title, kind->title);
    }
    return true;
}
