#include "merge/perf_job.h"

#include "merge/edges_job.h"
#include "profile/perf/to_edges.h"

struct recording_sum {
    struct binary binary;
    struct edge_profile profile;
    const struct listener *listener;
};

bool add_recording(struct edge_profile *profile, const struct image *binary,
                   const struct file *file, uint64_t weight, const struct listener *listener,
                   struct error *err)
{
    struct perf_profile recording;
    struct edge_profile edges = {0};
    bool ok =
        perf_profile_read(&recording, file, &(struct perf_options){.with_branches = true}, err) &&
        perf_to_edges(&recording, binary, &edges, err) &&
        edge_profile_merge(profile, &edges, weight, file->path, err);
    for (size_t i = 0; ok && i < recording.warnings.count; i++)
        tell_error(listener, &recording.warnings.items[i]);
    edge_profile_free(&edges);
    perf_profile_free(&recording);
    return ok;
}

static bool add(void *context, const struct file *file, uint64_t weight, struct error *err)
{
    struct recording_sum *sum = context;
    return add_recording(&sum->profile, &sum->binary.image, file, weight, sum->listener, err);
}

/* Stores function names in the sum, so that it can be shown without the binary. */
static void name_functions(struct recording_sum *sum)
{
    const struct binary *binary = &sum->binary;
    uint32_t *ranks = rank_local_names(binary);
    for (size_t i = 0; i < 2 * sum->profile.edges.count; i++) {
        const struct edge *edge = &sum->profile.edges.items[i / 2];
        uint32_t index = fragment_at(binary, i % 2 ? edge->to : edge->from);
        if (index == NO_INDEX)
            continue;
        const struct fragment *fragment = &binary->fragments.items[index];
        edge_profile_add_function(
            &sum->profile, (struct profiled_function){fragment->address, fragment->size,
                                                      fragment->name ?: "", ranks[index], 0});
    }
    free(ranks);
}

static bool write_sum(struct recording_sum *sum, struct merge_job *job, struct error *err)
{
    name_functions(sum);
    return write_edge_sum(job, &sum->profile, err);
}

/* Writes an edge profile of the job's one binary. */
static bool merge(struct merge_job *job, struct error *err)
{
    if (job->binaries.count != 1)
        return FAIL(err, job->inputs.items[0].path, "name that binary with --binary",
                    "perf recordings are summed for one binary at a time");
    if (job->as_text)
        return FAIL(err, job->inputs.items[0].path,
                    "merge the recordings without --text, then convert that sum with --text",
                    "perf recordings are not written as text");
    struct file file;
    if (!file_open(&file, job->binaries.items[0], err))
        return false;
    struct recording_sum sum = {.listener = job->listener};
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    bool ok = binary_open(&sum.binary, file.path, file.data, file.size, err);
    if (ok)
        image_identity(&sum.binary.image, identity);
    ok = ok && edge_profile_claim(&sum.profile, identity, basename(file.path), NULL, err) &&
         merge_each(job, add, &sum, err) && write_sum(&sum, job, err);
    edge_profile_free(&sum.profile);
    binary_close(&sum.binary);
    file_close(&file);
    return ok;
}

static enum match recognise(const uint8_t *data, size_t size)
{
    return is_recording(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

const struct profile_kind kind_perf = {
    .name = "perf",
    .title = "a perf recording",
    .recognise = recognise,
    .merge = merge,
};
