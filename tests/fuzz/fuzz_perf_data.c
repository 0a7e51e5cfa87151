/* The reader of perf.data. It opens none of the files that its input names, so copied stacks are
 * unwound by frame pointers alone; fuzz_cfi.c covers the rest. */
#include "fuzz.h"

#include "profile/perf/profile.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct file file = {.path = "input", .data = data, .size = size};
    struct perf_profile profile;
    struct perf_options options = {
        .with_stacks = true, .with_branches = true, .with_all_events = true};
    if (perf_profile_read(&profile, &file, &options, &err)) {
        uint64_t in_stacks = 0;
        for (size_t i = 0; i < profile.stacks.count; i++)
            if (profile.stacks.items[i].event == profile.event)
                in_stacks += profile.stacks.items[i].tally.samples;
        assert(in_stacks == profile.total.samples);
    }
    perf_profile_free(&profile);
    return 0;
}
