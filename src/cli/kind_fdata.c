/* BOLT's profiles. hone's own edge profiles can be merged and compared with them. */
#include "cli/fdata_job.h"
#include "cli/kind.h"
#include "profile/fdata/convert.h"
#include "report/edge_counts.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    return looks_like_fdata(data, size) ? MATCH_LIKELY : MATCH_NONE;
}

static bool load(struct edge_profile *profile, const struct file *file, struct error *err)
{
    struct fdata sum = {0};
    bool ok = load_as_fdata(&sum, file, err);
    if (ok)
        fdata_to_edges(&sum, profile);
    fdata_free(&sum);
    return ok;
}

static bool show(const struct file *file, struct view *view, struct error *err)
{
    struct edge_profile profile = {0};
    bool ok = load(&profile, file, err);
    if (ok)
        describe_edge_profile(&profile, view->top, view->text, view->json);
    edge_profile_free(&profile);
    return ok;
}

static bool diff(const struct file *a, const struct file *b, struct view *view, struct error *err)
{
    struct edge_profile first = {0}, second = {0};
    bool ok = load(&first, a, err) && load(&second, b, err);
    bool a_has_samples = edge_profile_has_samples(&first);
    if (ok && a_has_samples != edge_profile_has_samples(&second) && first.edges.count &&
        second.edges.count)
        ok =
            FAIL(err, (a_has_samples ? a : b)->path, "compare two profiles of one form",
                 "it holds samples (no_lbr), but %s holds branches", (a_has_samples ? b : a)->path);
    if (ok)
        compare_edge_profiles(&first, &second, view->top, view->text, view->json);
    edge_profile_free(&first);
    edge_profile_free(&second);
    return ok;
}

static bool tree(const struct file *file, const struct view *view, struct call_tree *result,
                 struct error *err)
{
    (void)view;
    struct edge_profile profile = {0};
    bool ok = load(&profile, file, err);
    if (ok)
        edge_profile_to_tree(&profile, result);
    edge_profile_free(&profile);
    return ok;
}

const struct profile_kind kind_fdata = {
    .name = "fdata",
    .title = "BOLT's fdata",
    .recognise = recognise,
    .merge = fdata_merge_hook,
    .show = show,
    .diff = diff,
    .tree = tree,
    .takes_weights = true,
    .refuses_empty_files = true,
};
