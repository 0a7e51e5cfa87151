#include "merge/edges_job.h"

#include "base/output.h"
#include "profile/edges/raw.h"

static enum match recognise(const uint8_t *data, size_t size)
{
    return is_edge_profile(data, size) ? MATCH_CERTAIN : MATCH_NONE;
}

bool write_edge_sum(struct merge_job *job, struct edge_profile *sum, struct error *err)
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

static bool merge(struct merge_job *job, struct error *err)
{
    if (job->as_text)
        return kind_fdata.merge(job, err);
    struct edge_sum sum = {0};
    bool ok = merge_each(job, add, &sum, err) && edge_sum_finish(&sum, err) &&
              write_edge_sum(job, &sum.profile, err);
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
