/* The profiles of binaries that hone instrumented, raw and merged. */
#include "profile/edges/raw.h"
#include "report/edge_counts.h"
#include "report/view/view.h"

static bool load(struct edge_sum *sum, const struct file *file, struct error *err)
{
    bool ok = edge_sum_add(sum, file, 1, err) && edge_sum_finish(sum, err);
    edge_profile_settle(&sum->profile);
    return ok;
}

static bool show(const struct file *file, struct view *view, struct error *err)
{
    struct edge_sum sum = {0};
    bool ok = load(&sum, file, err);
    if (ok)
        describe_edge_profile(&sum.profile, view->top, view->text, view->json);
    edge_sum_free(&sum);
    return ok;
}

static bool diff(const struct file *a, const struct file *b, struct view *view, struct error *err)
{
    struct edge_sum first = {0}, second = {0};
    bool ok = load(&first, a, err) && load(&second, b, err);
    if (ok)
        compare_edge_profiles(&first.profile, &second.profile, view->top, view->text, view->json);
    edge_sum_free(&first);
    edge_sum_free(&second);
    return ok;
}

static bool tree(const struct file *file, const struct view *view, struct call_tree *result,
                 struct error *err)
{
    (void)view;
    struct edge_sum sum = {0};
    bool ok = load(&sum, file, err);
    if (ok)
        edge_profile_to_tree(&sum.profile, result);
    edge_sum_free(&sum);
    return ok;
}

const struct renderer renderer_edges = {.show = show, .diff = diff, .tree = tree};
