/* Instruments and optimizes the input, and reads its address map. Any of them may refuse it. */
#include "fuzz.h"

#include "elf/address_map.h"
#include "rewrite/instrument.h"
#include "rewrite/optimize.h"

static void instrument(const uint8_t *data, size_t size)
{
    struct rewrite rw;
    struct rewrite_settings settings = {0};
    struct instrument_report report;
    struct error err;
    if (rewrite_open(&rw, "input", data, size, &settings, NULL, &err))
        instrument_binary(&rw, "pattern", &report, &err);
    rewrite_close(&rw);
}

static void optimize(const uint8_t *data, size_t size)
{
    struct rewrite rw;
    struct rewrite_settings settings = {.shuffle_seed = size % 2};
    struct edge_profile profile = {0};
    struct optimize_report report = {0};
    struct error err;
    if (rewrite_open(&rw, "input", data, size, &settings, NULL, &err)) {
        for (size_t i = 0; i < rw.binary.fragments.count; i++)
            edge_profile_add(
                &profile, (struct edge){0, rw.binary.fragments.items[i].address, 100, EDGE_ENTRY});
        edge_profile_settle(&profile);
        optimize_binary(&rw, &profile, &report, &err);
    }
    optimize_report_free(&report);
    edge_profile_free(&profile);
    rewrite_close(&rw);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    struct error err;
    if (!image_parse(&image, "input", data, size, &err))
        return 0;
    map_range_vector ranges = {0};
    address_map_read(&image, &ranges, &err);
    VECTOR_FREE(&ranges);
    parallel_set_workers(1);
    instrument(data, size);
    optimize(data, size);
    return 0;
}
