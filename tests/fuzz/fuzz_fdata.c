/* A file that reads must be written so that it reads again, with the same sums. One that does not
 * must leave a sum as it was. */
#include "fuzz.h"
#include "profile/fdata/convert.h"
#include "report/edge_counts.h"

#include <assert.h>

static bool add(struct fdata *sum, const void *data, size_t size, uint64_t weight)
{
    size_t unended_line;
    struct error err;
    return fdata_read(sum, &(struct file){"input", data, .size = size}, weight, &unended_line,
                      &err);
}

static void assert_written_as(const struct fdata *sum, const struct buffer *expected)
{
    struct buffer text = {0};
    fdata_write(sum, &text, NULL, NULL);
    assert(text.size == expected->size && memcmp(text.data, expected->data, text.size) == 0);
    buffer_free(&text);
}

static void check_sums(const struct fdata *once, const uint8_t *data, size_t size)
{
    struct fdata twice = {0}, again = {0}, joined = {0};
    struct buffer text = {0};
    fdata_write(once, &text, NULL, NULL);
    bool ok = add(&again, text.data, text.size, 1);
    assert(ok);
    assert_written_as(&again, &text);

    text.size = 0;
    add(&twice, data, size, 2);
    fdata_write(&twice, &text, NULL, NULL);
    add(&again, data, size, 1); /* this time along the chain */
    assert_written_as(&again, &text);
    fdata_add(&joined, once);
    fdata_add(&joined, once);
    assert_written_as(&joined, &text);
    buffer_free(&text);
    fdata_free(&joined);
    fdata_free(&again);
    fdata_free(&twice);
}

static void view(const struct fdata *sum)
{
    struct edge_profile profile = {0};
    struct buffer text = {0};
    fdata_to_edges(sum, &profile);
    describe_edge_profile(&profile, 3, &text, NULL);
    compare_edge_profiles(&profile, &profile, 3, &text, NULL);
    buffer_free(&text);
    edge_profile_free(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fdata sum = {0};
    bool is_recognised = looks_like_fdata(data, size);
    if (add(&sum, data, size, 1)) {
        assert(is_recognised);
        check_sums(&sum, data, size);
        view(&sum);
    } else {
        struct buffer text = {0};
        fdata_write(&sum, &text, NULL, NULL);
        assert(text.size == 0);
    }
    fdata_free(&sum);
    return 0;
}
