#include "merge/edges_job.h"
#include "profile/perf/recording.h"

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
    return merge_for_binary(job, err);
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
