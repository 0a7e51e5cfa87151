/* BOLT's profiles. hone's own edge profiles can be merged and compared with them. */
#include "merge/fdata_job.h"
#include "profile/fdata/convert.h"
#include "report/edge_counts.h"
#include "report/view/view.h"

static bool load(struct edge_profile *profile, const struct file *file, const struct view *view,
                 struct error *err)
{
    struct fdata sum = {0};
    bool ok = load_as_fdata(&sum, file, view->listener, err);
    if (ok)
        fdata_to_edges(&sum, profile);
    fdata_free(&sum);
    return ok;
}

static bool show(const struct file *file, struct view *view, struct error *err)
{
    struct edge_profile profile = {0};
    bool ok = load(&profile, file, view, err);
    if (ok)
        describe_edge_profile(&profile, view->top, view->text, view->json);
    edge_profile_free(&profile);
    return ok;
}

static bool diff(const struct file *a, const struct file *b, struct view *view, struct error *err)
{
    struct edge_profile first = {0}, second = {0};
    bool ok = load(&first, a, view, err) && load(&second, b, view, err);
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
    struct edge_profile profile = {0};
    bool ok = load(&profile, file, view, err);
    if (ok)
        edge_profile_to_tree(&profile, result);
    edge_profile_free(&profile);
    return ok;
}

const struct renderer renderer_fdata = {.show = show, .diff = diff, .tree = tree};
