/* Renders profiles for show, diff, export and report. Each kind of profile has a renderer. */
#pragma once
#include "base/listener.h"
#include "merge/kind.h"
#include "profile/call_tree.h"
#include "report/json.h"

/* The values of --sort, ending with NULL. */
extern const char *const HEAP_ORDER_NAMES[];

/* Zero is the default of every field. */
struct heap_view_settings {
    int order; /* an index in HEAP_ORDER_NAMES */
    uint64_t depth;
    bool verbatim, timeline;
    const char *cold_lifetime;
};

/* What to render, and where. A renderer adds members to `json` if it is set, and otherwise lines to
 * `text`. */
struct view {
    size_t top;                    /* how many entries to list; SIZE_MAX for all */
    const_string_vector binaries;  /* --binary */
    const char *event;             /* of a perf recording; NULL for its first */
    const char *kallsyms;          /* --kallsyms, or NULL */
    struct thread_filter threads;  /* --process and --thread */
    enum thread_grouping grouping; /* --by; a tree renderer only has to fill the shares */
    struct heap_view_settings heap;
    const struct listener *listener;
    struct buffer *text;
    struct json *json; /* inside the result's object, which already has "kind" and the paths */
};

struct renderer {
    bool (*show)(const struct file *file, struct view *view, struct error *err);
    bool (*diff)(const struct file *a, const struct file *b, struct view *view, struct error *err);
    /* For export and report: fills an empty tree, and adds nothing to the view. */
    bool (*tree)(const struct file *file, const struct view *view, struct call_tree *tree,
                 struct error *err);
};

extern const struct renderer renderer_edges, renderer_fdata, renderer_llvm, renderer_perf;

const struct renderer *renderer_of(const struct profile_kind *kind);
