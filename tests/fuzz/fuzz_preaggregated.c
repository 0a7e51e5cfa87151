/* Reads the input as perf2bolt's pre-aggregated text, and converts the result to BOLT's formats. */
#include "fuzz.h"
#include "sample_binary.h"

#include "profile/perf/preaggregated.h"
#include "rewrite/counts/bolt/export.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct binary *binary = sample_binary();
    struct edge_profile profile = {0};
    struct yaml_profile yaml = {0};
    struct fdata fdata = {0};
    char *event = NULL;
    if (preaggregated_to_edges(&(struct file){"input", data, .size = size}, &binary->image,
                               &binary->image, false, &profile, &event, &(struct error){0})) {
        edge_profile_settle(&profile);
        export_for_bolt(binary, &profile, &yaml, &fdata);
    }
    free(event);
    fdata_free(&fdata);
    yaml_profile_free(&yaml);
    edge_profile_free(&profile);
    return 0;
}
