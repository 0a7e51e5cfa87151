/* Reads the input as BOLT's YAML. What is read must survive being written, and is then summed,
 * converted for viewing and matched to a binary. */
#include "fuzz.h"
#include "sample_binary.h"

#include "rewrite/counts/bolt/import.h"

#include <assert.h>

static void round_trip(const struct yaml_profile *profile)
{
    struct buffer text = {0};
    struct yaml_profile again = {0};
    yaml_profile_write(profile, &text);
    bool is_read = yaml_profile_read(&again, &(struct file){"output", text.data, .size = text.size},
                                     &(struct error){0});
    assert(is_read && again.functions.count == profile->functions.count &&
           again.calls.count == profile->calls.count);
    yaml_profile_free(&again);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct yaml_profile profile = {0}, sum = {0};
    struct error err;
    if (yaml_profile_read(&profile, &(struct file){"input", data, .size = size}, &err)) {
        round_trip(&profile);
        for (unsigned i = 0; i < 2 && yaml_profile_add(&sum, &profile, 3, "input", &err); i++)
            round_trip(&sum);
        struct fdata fdata = {0};
        struct edge_profile edges = {0};
        yaml_profile_to_fdata(&profile, "input", &fdata);
        import_yaml_profile(sample_binary(), &profile, true, &edges, &(struct match_report){0});
        edge_profile_free(&edges);
        fdata_free(&fdata);
    }
    yaml_profile_free(&profile);
    yaml_profile_free(&sum);
    return 0;
}
