#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/lines.h"
#include "base/sort.h"
#include "base/table.h"
#include "report/json.h"

static void leb128_round_trips(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct buffer out = {0};
    for (int i = 0; i < 5000; i++) {
        uint64_t value = random_next(&seed);
        unsigned shift = random_below(&seed, 64);
        out.size = 0;
        buffer_uleb(&out, value >> shift);
        buffer_sleb(&out, (int64_t)value >> shift);
        struct cursor in = cursor_make(out.data, out.size);
        assert_int_equal(cursor_uleb(&in), value >> shift);
        assert_int_equal(cursor_sleb(&in), (int64_t)value >> shift);
        assert_false(in.failed);
        cursor_u8(&in);
        assert_true(in.failed);
    }
    buffer_free(&out);
}

static void sorting_is_stable_and_searchable(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (uint32_t count = 0; count < 400; count += 7) {
        struct {
            uint64_t key, place;
        } records[400];
        for (uint32_t i = 0; i < count; i++) {
            records[i].key = mix_bits(random_below(&seed, 50)) >> (count % 60);
            records[i].place = i;
        }
        sort_by_key(records, count, sizeof *records);
        for (uint32_t i = 1; i < count; i++) {
            assert_true(records[i - 1].key <= records[i].key);
            if (records[i - 1].key == records[i].key)
                assert_true(records[i - 1].place < records[i].place);
            else
                assert_int_equal(COUNT_BELOW(records, count, records[i].key), i);
        }
    }
}

static void table_keeps_the_first_index(void **state)
{
    (void)state;
    struct table table = {0};
    for (uint32_t i = 0; i < 3000; i++)
        assert_int_equal(table_intern(&table, (uint64_t)(i % 1000) << 20, i), i % 1000);
    assert_int_equal(table_find(&table, 5 << 20), 5);
    assert_int_equal(table_find(&table, 5), NO_INDEX);
    table_free(&table);
}

static void lines_ignore_how_a_file_was_saved(void **state)
{
    (void)state;
    static const char text[] = "\xef\xbb\xbfone\r\n \r\n\ntwo";
    struct lines lines = lines_make(text, sizeof text - 1);
    assert_true(lines_next(&lines));
    assert_int_equal(lines.length, 3);
    assert_memory_equal(lines.text, "one", 3);
    assert_true(lines_next(&lines));
    assert_int_equal(lines.number, 4);
    assert_false(lines.ended);
    assert_false(lines_next(&lines));
}

static void json_keeps_names_as_text(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json json = {.out = &out, .compact = true};
    json_begin_array(&json, NULL);
    json_string(&json, NULL, "</script>\"\n\xff\xc3\xa9");
    json_unsigned(&json, NULL, 7);
    json_end_array(&json);
    buffer_u8(&out, 0);
    assert_string_equal(out.data, "[\"\\u003c/script>\\\"\\u000a\\ufffd\xc3\xa9\",7]");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leb128_round_trips),
        cmocka_unit_test(sorting_is_stable_and_searchable),
        cmocka_unit_test(table_keeps_the_first_index),
        cmocka_unit_test(lines_ignore_how_a_file_was_saved),
        cmocka_unit_test(json_keeps_names_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
