/* Maps a log of the x86-64 or the AArch64 sample's output, in pieces of any size. The first byte
 * chooses both. Each line of input has to give one line of output. */
#include "fuzz.h"

#include "origins/crash_log.h"
#include "samples.h"

enum { TARGET_COUNT = 2 };

static struct {
    struct buffer original, output;
    struct image image;
    struct origins origins;
} subjects[TARGET_COUNT];

static size_t count_lines(const uint8_t *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct error err = {.cause = "lines were lost or added"};
    typeof(*subjects) *subject = &subjects[*data % TARGET_COUNT];
    if (!subject->output.size) {
        rewrite_sample(*data % TARGET_COUNT ? "aarch64" : "x86_64", false, &subject->original,
                       &subject->output);
        require(
            image_parse(&subject->image, "app", subject->output.data, subject->output.size, &err) &&
                origins_read(&subject->origins, &subject->image, &err),
            &err);
    }
    struct crash_log log = {.origins = &subject->origins};
    struct buffer out = {0};
    for (size_t done = 1, step = 1U + *data; done < size; done += step)
        crash_log_add(&log, (const char *)data + done, MINIMUM(step, size - done), &out);
    crash_log_finish(&log, &out);
    require(count_lines(out.data, out.size) == count_lines(data + 1, size - 1), &err);
    buffer_free(&out);
    return 0;
}
