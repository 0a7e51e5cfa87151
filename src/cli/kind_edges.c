/* The profiles of binaries that hone instrumented, raw and merged. */
#include "base/output.h"
#include "cli/kind.h"
#include "profile/edges/raw.h"
#include "report/edge_counts.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    return is_edge_profile(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

static bool add(void *context, const struct file *file, uint64_t weight, unsigned worker,
                struct error *err)
{
    (void)worker;
    return edge_sum_add(context, file, weight, err);
}

static bool merge(struct merge_job *job, struct error *err)
{
    if (job->as_text)
        return kind_fdata.merge(job, err);
    struct edge_sum sum = {0};
    struct buffer out = {0};
    bool ok = merge_each(job, add, &sum, err) && edge_sum_finish(&sum, err);
    if (ok) {
        edge_profile_sort(&sum.profile);
        edge_profile_write_merged(&sum.profile, &out);
        describe_edge_totals(&sum.profile, job->text, job->json);
        ok = write_whole_file(job->output, out.data, out.size, err);
    }
    buffer_free(&out);
    edge_sum_free(&sum);
    return ok;
}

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

const struct profile_kind kind_edges = {
    .name = "edges",
    .title = "an edge profile",
    .recognise = recognise,
    .joins = &kind_fdata,
    .merge = merge,
    .show = show,
    .diff = diff,
    .tree = tree,
    .takes_weights = true,
};
