#include "merge/edges_job.h"

#include "base/output.h"
#include "profile/edges/raw.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    return is_edge_profile(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

static bool write_edge_sum(struct merge_job *job, struct edge_profile *sum, struct error *err)
{
    struct buffer out = {0};
    edge_profile_sort(sum);
    edge_profile_write_merged(sum, &out);
    job->summary = (struct merge_summary){.format = SUM_EDGES, .edges = *sum};
    *sum = (struct edge_profile){0};
    merge_allow_running_total(job, is_merged_edge_profile);
    bool ok = write_whole_file(job->output, out.data, out.size, err);
    buffer_free(&out);
    return ok;
}

static bool add(void *sum, const struct file *file, uint64_t weight, struct error *err)
{
    return edge_sum_add(sum, file, weight, err);
}

static bool add_to_training(void *training, const struct file *file, uint64_t weight,
                            struct error *err)
{
    return training_add(training, file, weight, err);
}

bool merge_for_binary(struct merge_job *job, struct error *err)
{
    struct file file;
    if (!file_open(&file, job->binaries.items[0], err))
        return false;
    struct binary binary;
    struct edge_profile sum = {0};
    struct match_report match = {0};
    struct training *training = binary_open(&binary, file.path, file.data, file.size, err)
                                    ? training_start(&binary, &job->training, job->listener, err)
                                    : NULL;
    bool ok = training && merge_each(job, add_to_training, training, err) &&
              training_finish(training, &sum, &match, err);
    training_free(training);
    if (ok)
        describe_binary(&binary, &sum);
    ok = ok && write_edge_sum(job, &sum, err);
    job->summary.match = match;
    edge_profile_free(&sum);
    binary_close(&binary);
    file_close(&file);
    return ok;
}

static bool add_signatures_from(const char *path, struct edge_profile *sum)
{
    struct file file;
    struct binary binary;
    struct error unusable;
    uint8_t identity[IMAGE_IDENTITY_SIZE] = {0};
    if (!file_open(&file, path, &unusable))
        return false;
    if (binary_open(&binary, path, file.data, file.size, &unusable))
        image_identity(&binary.image, identity);
    bool is_profiled = memcmp(identity, sum->identity, sizeof identity) == 0;
    if (is_profiled) {
        edge_profile_settle(sum);
        describe_binary(&binary, sum);
    }
    binary_close(&binary);
    file_close(&file);
    return is_profiled;
}

static void add_signatures(const struct merge_job *job, struct edge_profile *sum)
{
    for (size_t i = 0; i < job->binaries.count; i++)
        if (add_signatures_from(job->binaries.items[i], sum))
            return;
    if (job->binaries.count > 0)
        tell_warning(job->listener,
                     "--binary does not name the profiled build of %s, so the sum gets no "
                     "signatures from it; --stale would match the sum to that binary",
                     sum->binary_name ?: "the program");
}

static bool merge(struct merge_job *job, struct error *err)
{
    if (job->as_text)
        return kind_fdata.merge(job, err);
    struct edge_sum sum = {0};
    bool ok = merge_each(job, add, &sum, err) && edge_sum_finish(&sum, err);
    if (ok && !job->for_viewing)
        add_signatures(job, &sum.profile);
    ok = ok && write_edge_sum(job, &sum.profile, err);
    edge_sum_free(&sum);
    return ok;
}

const struct profile_kind kind_edges = {
    .name = "edges",
    .title = "an edge profile",
    .recognise = recognise,
    .joins = &kind_fdata,
    .merge = merge,
};
