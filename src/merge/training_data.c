#include "merge/training_data.h"

#include "base/inputs.h"
#include "base/text.h"
#include "merge/fdata_job.h"
#include "merge/kind.h"
#include "merge/perf_job.h"
#include "profile/edges/raw.h"

struct training {
    struct binary *binary;
    const struct listener *listener;
    struct edge_sum sum;
    struct fdata fdata;
    size_t used, foreign; /* files */
};

static bool add_file(struct training *t, const struct file *file, struct error *err)
{
    const struct profile_kind *kind = recognise_kind(file, err);
    if (!kind)
        return false;
    if (kind == &kind_fdata)
        return read_fdata_file(&t->fdata, file, 1, t->listener, err);
    if (kind == &kind_edges)
        return edge_sum_add(&t->sum, file, 1, err);
    if (kind == &kind_perf)
        return add_recording(&t->sum.profile, &t->binary->image, file, 1, t->listener, err);
    return FAIL(err, file->path,
                "give the profile of a binary that hone instrumented, fdata or perf.data",
                "it is %s, which says nothing about a binary's branches", kind->title);
}

/* A folder may hold the profiles of other binaries or of earlier builds. Those are skipped. */
static bool add_path(struct training *t, const char *path, struct error *err)
{
    string_vector files = {0};
    bool ok = list_profile_files(path, &files, err), is_shared = is_folder(path);
    size_t used_before = t->used;
    for (size_t i = 0; ok && i < files.count; i++) {
        struct file file;
        if (!(ok = file_open(&file, files.items[i], err)))
            break;
        bool is_foreign = is_shared && edge_sum_is_foreign(&t->sum, &file);
        ok = is_foreign || add_file(t, &file, err);
        ++*(is_foreign ? &t->foreign : &t->used);
        file_close(&file);
    }
    if (ok && t->used == used_before)
        ok = FAIL(err, path, "run the instrumented copy of this binary first", "%s",
                  files.count ? "the folder holds only profiles of another binary"
                              : "the folder is empty: it holds no profile");
    string_vector_free(&files);
    return ok;
}

static bool mixes_samples_and_counts(const struct edge_profile *profile)
{
    size_t samples = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        samples += profile->edges.items[i].kind == EDGE_SAMPLE;
    return samples > 0 && samples < profile->edges.count;
}

bool read_training_data(struct binary *binary, const const_string_vector *paths,
                        struct edge_profile *profile, const struct listener *listener,
                        struct error *err)
{
    struct training t = {.binary = binary, .listener = listener};
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(&binary->image, identity);
    bool ok = edge_profile_claim(&t.sum.profile, identity, binary->image.path, NULL, err);
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = add_path(&t, paths->items[i], err);
    ok = ok && edge_sum_finish(&t.sum, err);
    ok = ok && (!t.fdata.heading.path ||
                train_with_fdata(binary, &t.fdata, &t.sum.profile, listener, err));
    fdata_free(&t.fdata);
    *profile = t.sum.profile;
    t.sum.profile = (struct edge_profile){0};
    edge_sum_free(&t.sum);
    edge_profile_settle(profile);
    if (ok && t.foreign)
        tell_note(listener, "passed over %zu profile%s of another binary", t.foreign,
                  plural(t.foreign));
    if (ok && mixes_samples_and_counts(profile))
        return FAIL(err, paths->items[0],
                    "pass only the branch-count profiles, which are more precise",
                    "cannot combine a sampled profile with branch counts");
    if (ok && profile->edges.count == 0)
        return FAIL(err, paths->items[0], "run the instrumented binary on a real input",
                    "the profile is empty: none of the binary's code ran");
    return ok;
}

void protect_profiles(const const_string_vector *paths)
{
    string_vector files = {0};
    for (size_t i = 0; i < paths->count; i++)
        list_files(paths->items[i], &files, &(struct error){0});
    for (size_t i = 0; i < files.count; i++)
        inputs_add(files.items[i]);
    string_vector_free(&files);
}
