/* Any profile as figures on a tree of calls, which is what exports and reports start from. A
 * profile of counters has roots alone. A zeroed tree is empty, and it copies all strings but those
 * of its metrics. */
#pragma once
#include "base/arena.h"
#include "base/table.h"
#include "base/vector.h"
#include "profile/common/size_timeline.h"
#include "profile/common/threads.h"

enum { METRIC_LIMIT = 8 };

struct metric {
    const char *name; /* pprof's, where it has one: "alloc_space" */
    const char *unit; /* "count", "bytes" or "nanoseconds" */
    const char *title;
};

struct tree_function {
    const char *symbol;
    const char *module; /* may be empty, and so may `file` */
    const char *file;
};

/* A caller's index is below those of its callees. */
struct tree_node {
    uint32_t caller; /* NO_INDEX for a root */
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* What one thread contributes to one node. */
struct tree_share {
    uint32_t node, thread;
};

struct call_tree {
    struct metric metrics[METRIC_LIMIT]; /* the first is the main one; set them before the nodes */
    size_t metric_count;
    VECTOR(struct tree_function) functions;
    VECTOR(struct tree_node) nodes;
    u64_vector values; /* each node's own, without its callees' */
    bool has_callers;

    /* Empty if the profile does not know its threads. */
    profile_thread_vector threads;
    VECTOR(struct tree_share) shares;
    /* Their sum is the node's value, with one exception. A node has peak_space only from the
     * largest process, but a share has it from its own process's peak. */
    u64_vector share_values;

    /* Of a heap profile; 0 and empty if it has none. */
    uint64_t peak_size;
    struct size_timeline timeline; /* a span's owner is a share */
    string_vector warnings;        /* what the profile lacks */

    struct table function_index, node_index, share_index;
    struct arena arena;
};

void call_tree_add_metric(struct call_tree *tree, struct metric metric);

/* Each returns the index of what is equal to its argument, adding it if it is new. */
uint32_t call_tree_function(struct call_tree *tree, struct tree_function function);
uint32_t call_tree_node(struct call_tree *tree, struct tree_node node);

/* `values` has one for each metric. */
void call_tree_add(struct call_tree *tree, uint32_t node, const uint64_t *values);

static inline uint64_t *call_tree_values(const struct call_tree *tree, size_t node)
{
    return tree->values.items + node * tree->metric_count;
}

/* Copies the thread, and returns its index. */
uint32_t call_tree_add_thread(struct call_tree *tree, struct profile_thread thread);

/* Adds to a thread's share of a node, but not to the node. Returns the share's index. */
uint32_t call_tree_add_share(struct call_tree *tree, struct tree_share share,
                             const uint64_t *values);

static inline uint64_t *call_tree_share_values(const struct call_tree *tree, size_t share)
{
    return tree->share_values.items + share * tree->metric_count;
}

/* The shares as a tree of their own, under a root for each process. With GROUP_BY_THREAD, each
 * thread has a node below that. It has no threads or timeline. */
struct call_tree call_tree_by_thread(const struct call_tree *tree, enum thread_grouping grouping);

/* The same tree without files and lines, so that a caller has one node for each of its callees.
 * It has no threads or timeline. */
struct call_tree call_tree_by_function(const struct call_tree *tree);

void call_tree_free(struct call_tree *tree);
