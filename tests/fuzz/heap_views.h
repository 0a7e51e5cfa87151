/* Every view of a full heap profile, for the fuzzers of the formats that hold one. */
#pragma once
#include "profile/call_trees.h"
#include "profile/heap/select.h"
#include "report/heap/report.h"

static inline void view_heap(struct heap_profile *profile)
{
    const char *pattern = "[a-p]*";
    struct buffer out = {0};
    for (int round = 0; round < 2; round++) {
        struct heap_report report = {3,
                                     3,
                                     HEAP_AT_PEAK_SIZE,
                                     HEAP_DEFAULT_LIMITS,
                                     &out,
                                     .json = round ? &(struct json){.out = &out} : NULL,
                                     .grouping = profile->history.threads.count ? GROUP_BY_THREAD
                                                                                : GROUP_NONE,
                                     .has_timeline = heap_has_timeline(profile)};
        report_heap_contexts(profile, &report);
        struct call_tree tree = {0};
        call_tree_of_heap(&tree, profile);
        struct call_tree grouped = call_tree_by_thread(&tree, GROUP_BY_THREAD);
        call_tree_free(&grouped);
        call_tree_free(&tree);
        heap_profile_select(profile, &(struct thread_filter){.threads = {&pattern, 1, 1}});
    }
    buffer_free(&out);
}
