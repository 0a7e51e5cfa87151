#include "fuzz.h"
#include "profile/heap/convert.h"
#include "profile/heap/memprof_raw.h"
#include "report/heap/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct heap_capture capture = {0};
    struct heap_converter converter = {.purpose = HEAP_FOR_PEOPLE};
    struct heap_profile profile = {0};
    struct buffer out = {0};
    struct error err;
    bool ok = memprof_read_raw(&(struct file){"input", data, .size = size}, &capture, &err);
    /* With a path, even one that leads nowhere, addresses stand in for names. */
    for (size_t i = 0; i < capture.modules.count; i++)
        capture.modules.items[i].path = "";
    if (ok && heap_converter_add(&converter, "input", &capture, 1, &err) &&
        heap_converter_finish(&converter, &profile, &err))
        report_heap_contexts(&profile,
                             &(struct heap_report){3, 3, HEAP_TOTAL_SIZE, HEAP_DEFAULT_LIMITS, &out,
                                                   .is_brief = true});
    buffer_free(&out);
    heap_profile_free(&profile);
    heap_converter_free(&converter);
    heap_capture_free(&capture);
    return 0;
}
