/* A bundle's manifest: parsing it, and describing what was parsed. */
#include "fuzz.h"
#include "report/bundle_summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct file manifest = {.path = "manifest.json", .data = data, .size = size};
    struct bundle bundle;
    if (bundle_parse(&bundle, "bundle", &manifest, &(struct error){0})) {
        struct buffer out = {0};
        bundle_summary_text(&bundle, &out);
        bundle_summary_json(&bundle, &(struct json){.out = &out});
        buffer_free(&out);
    }
    bundle_free(&bundle);
    return 0;
}
