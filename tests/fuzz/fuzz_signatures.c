/* Reads the input as the uncompressed body of a merged profile with signatures, and carries that
 * profile to a binary. */
#include "fuzz.h"
#include "sample_binary.h"

#include "base/compress.h"
#include "rewrite/counts/stale/transfer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer file = {0};
    struct edge_profile old = {0}, sum = {0}, new = {0};
    struct error err;
    buffer_text(&file, "honeprof");
    buffer_u32(&file, 2);
    compress_frame(data, size, &file);
    if (edge_profile_read_merged(&old, file.data, file.size, "input", &err) &&
        edge_profile_merge(&sum, &old, 2, "input", &err)) {
        edge_profile_settle(&sum);
        if (sum.edges.count > 0)
            transfer_profile(&sum, sample_binary(), 0, &new, &(struct match_report){0});
    }
    edge_profile_free(&old);
    edge_profile_free(&sum);
    edge_profile_free(&new);
    buffer_free(&file);
    return 0;
}
