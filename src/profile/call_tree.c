#include "profile/call_tree.h"

#include "base/bytes.h"

#include <assert.h>

void call_tree_add_metric(struct call_tree *tree, struct metric metric)
{
    assert(tree->metric_count < METRIC_LIMIT && tree->nodes.count == 0);
    tree->metrics[tree->metric_count++] = metric;
}

struct search {
    const struct call_tree *tree;
    const void *wanted;
};

static bool is_same_function(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct tree_function *a = &search->tree->functions.items[index], *b = search->wanted;
    return strcmp(a->symbol, b->symbol) == 0 && strcmp(a->module, b->module) == 0 &&
           strcmp(a->file, b->file) == 0;
}

uint32_t call_tree_function(struct call_tree *tree, struct tree_function function)
{
    const char **parts[] = {&function.symbol, &function.module, &function.file};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = 3 * hash + hash_bytes(*parts[i], strlen(*parts[i]));
    uint32_t index =
        table_intern_hashed(&tree->function_index, hash, (uint32_t)tree->functions.count,
                            is_same_function, &(struct search){tree, &function});
    if (index == tree->functions.count) {
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            *parts[i] = arena_string(&tree->arena, *parts[i], strlen(*parts[i]));
        VECTOR_PUSH(&tree->functions, function);
    }
    return index;
}

static bool is_same_node(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct tree_node *a = &search->tree->nodes.items[index], *b = search->wanted;
    return a->caller == b->caller && a->function == b->function && a->line == b->line;
}

uint32_t call_tree_node(struct call_tree *tree, struct tree_node node)
{
    static const uint64_t zeros[METRIC_LIMIT];
    uint32_t index = table_intern_hashed(&tree->node_index, hash_bytes(&node, sizeof node),
                                         (uint32_t)tree->nodes.count, is_same_node,
                                         &(struct search){tree, &node});
    if (index == tree->nodes.count) {
        VECTOR_PUSH(&tree->nodes, node);
        VECTOR_APPEND(&tree->values, zeros, tree->metric_count);
        tree->has_callers |= node.caller != NO_INDEX;
    }
    return index;
}

void call_tree_add(struct call_tree *tree, uint32_t node, const uint64_t *values)
{
    uint64_t *sums = call_tree_values(tree, node);
    for (size_t i = 0; i < tree->metric_count; i++)
        sums[i] = add_saturating(sums[i], values[i]);
}

uint32_t call_tree_add_thread(struct call_tree *tree, struct profile_thread thread)
{
    thread.process_name =
        arena_string(&tree->arena, thread.process_name, strlen(thread.process_name));
    thread.name = arena_string(&tree->arena, thread.name, strlen(thread.name));
    VECTOR_PUSH(&tree->threads, thread);
    return (uint32_t)tree->threads.count - 1;
}

uint32_t call_tree_add_share(struct call_tree *tree, struct tree_share share,
                             const uint64_t *values)
{
    static const uint64_t zeros[METRIC_LIMIT];
    uint32_t next = (uint32_t)tree->shares.count;
    uint32_t index =
        table_intern(&tree->share_index, (uint64_t)share.thread << 32 | share.node, next);
    if (index == next) {
        VECTOR_PUSH(&tree->shares, share);
        VECTOR_APPEND(&tree->share_values, zeros, tree->metric_count);
    }
    uint64_t *sums = call_tree_share_values(tree, index);
    for (size_t i = 0; i < tree->metric_count; i++)
        sums[i] = add_saturating(sums[i], values[i]);
    return index;
}

/* Frees the label. */
static uint32_t add_label_node(struct call_tree *tree, uint32_t caller, char *label)
{
    uint32_t function = call_tree_function(tree, (struct tree_function){label, "", ""});
    free(label);
    return call_tree_node(tree, (struct tree_node){caller, function, 0});
}

struct call_tree call_tree_by_thread(const struct call_tree *tree, enum thread_grouping grouping)
{
    struct call_tree grouped = {.peak_size = tree->peak_size};
    for (size_t i = 0; i < tree->metric_count; i++)
        call_tree_add_metric(&grouped, tree->metrics[i]);
    uint32_t *functions = ALLOCATE(uint32_t, tree->functions.count);
    for (size_t i = 0; i < tree->functions.count; i++)
        functions[i] = call_tree_function(&grouped, tree->functions.items[i]);
    uint32_t *roots = ALLOCATE(uint32_t, tree->threads.count);
    for (size_t i = 0; i < tree->threads.count; i++) {
        roots[i] = add_label_node(&grouped, NO_INDEX, process_label(&tree->threads.items[i]));
        if (grouping == GROUP_BY_THREAD)
            roots[i] = add_label_node(&grouped, roots[i], thread_label(&tree->threads.items[i]));
    }
    u32_vector path = {0};
    for (size_t i = 0; i < tree->shares.count; i++) {
        struct tree_share share = tree->shares.items[i];
        for (uint32_t at = share.node; at != NO_INDEX; at = tree->nodes.items[at].caller)
            VECTOR_PUSH(&path, at);
        uint32_t node = roots[share.thread];
        while (path.count) {
            const struct tree_node *old = &tree->nodes.items[path.items[--path.count]];
            node = call_tree_node(&grouped,
                                  (struct tree_node){node, functions[old->function], old->line});
        }
        call_tree_add(&grouped, node, call_tree_share_values(tree, i));
    }
    VECTOR_FREE(&path);
    free(roots);
    free(functions);
    return grouped;
}

struct call_tree call_tree_by_function(const struct call_tree *tree)
{
    struct call_tree merged = {0};
    for (size_t i = 0; i < tree->metric_count; i++)
        call_tree_add_metric(&merged, tree->metrics[i]);
    uint32_t *functions = ALLOCATE(uint32_t, tree->functions.count);
    for (size_t i = 0; i < tree->functions.count; i++) {
        struct tree_function function = tree->functions.items[i];
        function.file = "";
        functions[i] = call_tree_function(&merged, function);
    }
    uint32_t *nodes = ALLOCATE(uint32_t, tree->nodes.count);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        uint32_t caller = node->caller == NO_INDEX ? NO_INDEX : nodes[node->caller];
        nodes[i] =
            call_tree_node(&merged, (struct tree_node){caller, functions[node->function], 0});
        call_tree_add(&merged, nodes[i], call_tree_values(tree, i));
    }
    free(nodes);
    free(functions);
    return merged;
}

void call_tree_free(struct call_tree *tree)
{
    VECTOR_FREE(&tree->functions);
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->values);
    VECTOR_FREE(&tree->threads);
    VECTOR_FREE(&tree->shares);
    VECTOR_FREE(&tree->share_values);
    size_timeline_free(&tree->timeline);
    string_vector_free(&tree->warnings);
    table_free(&tree->share_index);
    table_free(&tree->function_index);
    table_free(&tree->node_index);
    arena_free(&tree->arena);
}
