/* Writes a call tree as a part of the page. The page gets the whole tree and computes every view
 * from it, so its views agree with each other. page/types.d.ts describes the members. */
#include "report/page.h"

#include "base/sort.h"
#include "report/names.h"
#include "report/page_reduce.h"

/* Adds a number as base-64 digits of five bits each, lowest first; a sixth bit says that another
 * digit follows. That is a third of the size of a JSON array, and quicker to read. */
static void pack(struct buffer *list, uint64_t value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (; value >= 32; value >>= 5)
        buffer_u8(list, (uint8_t)digits[32 | (value & 31)]);
    buffer_u8(list, (uint8_t)digits[value]);
}

/* Frees the list. */
static void write_packed(struct json *json, const char *key, struct buffer *list)
{
    buffer_u8(list, 0);
    json_string(json, key, (const char *)list->data);
    buffer_free(list);
}

/* Distinct strings, in the order of their first use. */
struct string_list {
    const_string_vector strings;
    struct table index;
};

static uint32_t intern_string(struct string_list *list, const char *text)
{
    uint32_t next = (uint32_t)list->strings.count;
    uint32_t index = table_intern(&list->index, hash_bytes(text, strlen(text)), next);
    if (index == next)
        VECTOR_PUSH(&list->strings, text);
    return index;
}

/* Frees the list. */
static void write_strings(struct json *json, const char *key, struct string_list *list)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < list->strings.count; i++)
        json_string(json, NULL, list->strings.items[i]);
    json_end_array(json);
    VECTOR_FREE(&list->strings);
    table_free(&list->index);
}

/* A function of the tree has one source file, so code with inlined parts is several of them. A
 * function of the page is a symbol in a module. */
struct page_function {
    const char *symbol;
    uint32_t module;
    bool in_library;
};

/* Returns the page's function for each of the tree's. The caller frees it. */
static uint32_t *write_functions(struct page *page, const struct call_tree *tree,
                                 struct string_list *paths)
{
    uint32_t *indices = ALLOCATE(uint32_t, tree->functions.count);
    VECTOR(struct page_function) functions = {0};
    struct table index = {0};
    for (size_t i = 0; i < tree->functions.count; i++) {
        const struct tree_function *function = &tree->functions.items[i];
        uint32_t module = intern_string(paths, function->module);
        uint64_t key = hash_bytes(function->symbol, strlen(function->symbol)) + module;
        indices[i] = table_intern(&index, key, (uint32_t)functions.count);
        if (indices[i] >= functions.count)
            VECTOR_PUSH(&functions, (struct page_function){function->symbol, module, true});
        /* A heap frame without a symbol is named after its module. */
        functions.items[indices[i]].in_library &= is_standard_library_file(function->file) ||
                                                  is_standard_library_file(function->module) ||
                                                  is_standard_library_file(function->symbol);
    }
    struct buffer modules = {0};
    json_begin_array(&page->json, "names");
    for (size_t i = 0; i < functions.count; i++) {
        page_name(page, functions.items[i].symbol);
        pack(&modules, functions.items[i].module);
        pack(&modules, functions.items[i].in_library);
    }
    json_end_array(&page->json);
    write_packed(&page->json, "functions", &modules);
    table_free(&index);
    VECTOR_FREE(&functions);
    return indices;
}

static void write_nodes(struct page *page, const struct call_tree *tree)
{
    struct string_list paths = {0};
    intern_string(&paths, "");
    uint32_t *functions = write_functions(page, tree, &paths);
    struct table site_index = {0};
    struct buffer sites = {0}, nodes = {0};
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        uint32_t next = (uint32_t)site_index.count;
        uint32_t site =
            table_intern(&site_index, (uint64_t)node->function << 32 | node->line, next);
        if (site == next) {
            pack(&sites, functions[node->function]);
            pack(&sites, intern_string(&paths, tree->functions.items[node->function].file));
            pack(&sites, node->line);
        }
        pack(&nodes, node->caller == NO_INDEX ? 0 : i - node->caller);
        pack(&nodes, site);
    }
    write_strings(&page->json, "paths", &paths);
    write_packed(&page->json, "sites", &sites);
    write_packed(&page->json, "nodes", &nodes);
    table_free(&site_index);
    free(functions);
}

static void write_threads(struct json *json, const struct call_tree *tree)
{
    json_begin_array(json, "threads");
    for (size_t i = 0; i < tree->threads.count; i++) {
        const struct profile_thread *thread = &tree->threads.items[i];
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, thread->process);
        json_unsigned(json, NULL, thread->process_id);
        json_string(json, NULL, thread->process_name);
        json_unsigned(json, NULL, thread->id);
        json_string(json, NULL, thread->name);
        json_end_array(json);
    }
    json_end_array(json);
}

/* Shares and spans are sorted by node, so that the step from one node to the next is one digit. */
static void write_shares(struct json *json, const struct call_tree *tree)
{
    struct sort_entry *order = ALLOCATE(struct sort_entry, tree->shares.count);
    for (uint32_t i = 0; i < tree->shares.count; i++)
        order[i] = (struct sort_entry){tree->shares.items[i].node, i};
    sort_by_key(order, tree->shares.count, sizeof *order);
    struct buffer list = {0};
    for (size_t i = 0; i < tree->shares.count; i++) {
        pack(&list, order[i].key - (i ? order[i - 1].key : 0));
        pack(&list, tree->shares.items[order[i].index].thread);
        for (size_t metric = 0; metric < tree->metric_count; metric++)
            pack(&list, call_tree_share_values(tree, order[i].index)[metric]);
    }
    write_packed(json, "shares", &list);
    free(order);
}

static void write_timeline(struct json *json, const struct call_tree *tree)
{
    const struct size_timeline *timeline = &tree->timeline;
    struct sort_entry *order = ALLOCATE(struct sort_entry, timeline->spans.count);
    for (uint32_t i = 0; i < timeline->spans.count; i++)
        order[i] = (struct sort_entry){tree->shares.items[timeline->spans.items[i].owner].node, i};
    sort_by_key(order, timeline->spans.count, sizeof *order);
    struct buffer spans = {0}, times = {0};
    for (size_t i = 0; i < timeline->spans.count; i++) {
        const struct size_span *span = &timeline->spans.items[order[i].index];
        pack(&spans, order[i].key - (i ? order[i - 1].key : 0));
        pack(&spans, tree->shares.items[span->owner].thread);
        pack(&spans, span->first);
        pack(&spans, (uint64_t)(span->last - span->first));
        pack(&spans, span->size);
    }
    for (size_t i = 0; i < timeline->times.count; i++)
        pack(&times, timeline->times.items[i]);
    write_packed(json, "times", &times);
    write_packed(json, "spans", &spans);
    json_unsigned(json, "peak_point", timeline->peak_point);
    free(order);
}

/* A node's value is usually the sum of its shares, and then need not be written again. */
static void write_node_values(struct json *json, const struct call_tree *tree, size_t metric)
{
    uint64_t *sums = ALLOCATE(uint64_t, tree->nodes.count);
    for (size_t i = 0; i < tree->shares.count; i++)
        sums[tree->shares.items[i].node] += call_tree_share_values(tree, i)[metric];
    struct buffer list = {0};
    for (size_t i = 0, last = 0; i < tree->nodes.count; i++) {
        if (sums[i] == call_tree_values(tree, i)[metric])
            continue;
        pack(&list, i - last);
        pack(&list, call_tree_values(tree, i)[metric]);
        last = i;
    }
    write_packed(json, "values", &list);
    free(sums);
}

static void write_tree(struct page *page, const struct call_tree *tree)
{
    struct json *json = &page->json;
    json_begin_array(json, "metrics");
    for (size_t i = 0; i < tree->metric_count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", tree->metrics[i].name);
        json_string(json, "title", tree->metrics[i].title);
        json_string(json, "unit", tree->metrics[i].unit);
        write_node_values(json, tree, i);
        json_end_object(json);
    }
    json_end_array(json);
    json_unsigned(json, "peak", tree->peak_size);
    write_nodes(page, tree);
    write_threads(json, tree);
    write_shares(json, tree);
    write_timeline(json, tree);
}

/* Writes the tree, and then ever smaller versions in its place until one fits. */
static void write_tree_that_fits(struct page *page, const struct call_tree *tree)
{
    struct json *json = &page->json, before = *json;
    size_t start = page->text.size;
    size_t limit = MAXIMUM(tree->nodes.count, tree->timeline.spans.count);
    write_tree(page, tree);
    for (size_t size; (size = page->text.size - start) > page->part_budget && limit > 0;) {
        limit = (size_t)(0.9 * (double)limit * (double)page->part_budget / (double)size);
        *json = before;
        page->text.size = start;
        struct reduced_tree reduced = reduce_call_tree(tree, limit);
        write_tree(page, &reduced.tree);
        json_begin_object(json, "merged");
        json_unsigned(json, "paths", reduced.paths);
        json_double(json, "percent", reduced.percent);
        json_unsigned(json, "spans", reduced.spans);
        json_end_object(json);
        call_tree_free(&reduced.tree);
    }
}

void page_add_profile(struct page *page, const char *path, const char *kind,
                      const struct call_tree *tree, bool opens_on_threads)
{
    struct json *json = &page->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "profile");
    json_string(json, "title", path);
    json_string(json, "kind", kind);
    json_bool(json, "opens_on_threads", opens_on_threads);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < tree->warnings.count; i++)
        json_string(json, NULL, tree->warnings.items[i]);
    json_end_array(json);
    write_tree_that_fits(page, tree);
    json_end_object(json);
}

void page_add_difference(struct page *page)
{
    json_begin_object(&page->json, NULL);
    json_string(&page->json, "type", "difference");
    json_string(&page->json, "title", "Difference");
    json_end_object(&page->json);
}
