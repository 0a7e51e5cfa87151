/* Any profile as figures on a tree of calls, which is what exports and reports start from. A
 * profile of counters has roots alone. A zeroed tree is empty, and it copies all strings but those
 * of its metrics. */
#pragma once
#include "base/arena.h"
#include "base/table.h"
#include "base/vector.h"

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

struct call_tree {
    struct metric metrics[METRIC_LIMIT]; /* the first is the main one; set them before the nodes */
    size_t metric_count;
    VECTOR(struct tree_function) functions;
    VECTOR(struct tree_node) nodes;
    u64_vector values; /* each node's own, without its callees' */
    bool has_callers;

    struct table function_index, node_index;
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

/* The same tree without files and lines, so that a caller has one node for each of its callees. */
struct call_tree call_tree_by_function(const struct call_tree *tree);

void call_tree_free(struct call_tree *tree);
