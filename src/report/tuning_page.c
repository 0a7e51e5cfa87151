#include "report/tuning_page.h"

#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "report/bundle_summary.h"
#include "report/code_map.h"
#include "report/optimize_report.h"
#include "report/tuning_result.h"

/* The functions that have one thing said of them. */
struct remark {
    const char *text;
    bool is_left_alone;
    uint64_t functions, instructions;
};
typedef VECTOR(struct remark) remark_vector;

static void write_runs(struct json *json, const char *key, const double *seconds, size_t count)
{
    json_begin_object(json, key);
    json_double(json, "median", median(seconds, count));
    json_begin_array(json, "runs");
    for (size_t i = 0; i < count; i++)
        json_double(json, NULL, seconds[i]);
    json_end_array(json);
    json_end_object(json);
}

static void write_speed(struct json *json, const struct series *times)
{
    struct ratio_estimate estimate = speed_up(times);
    json_begin_object(json, "speed");
    json_double(json, "ratio", estimate.ratio);
    json_double(json, "low", estimate.low);
    json_double(json, "high", estimate.high);
    write_runs(json, "original", times->original, times->pairs);
    write_runs(json, "tuned", times->tuned, times->pairs);
    json_end_object(json);
}

/* -1 if there is nothing to say. */
static int64_t count_remark(remark_vector *remarks, const struct function_report *function)
{
    const char *text = function->reason;
    if (!text && function->folded_into)
        text = "folded into a twin";
    if (!text)
        return -1;
    size_t i = 0;
    while (i < remarks->count && strcmp(remarks->items[i].text, text) != 0)
        i++;
    if (i >= remarks->count)
        VECTOR_PUSH(remarks, (struct remark){text, function->reason != NULL, 0, 0});
    remarks->items[i].functions++;
    remarks->items[i].instructions += function->instructions;
    return (int64_t)i;
}

static void write_function(struct page *page, const struct function_report *function,
                           int64_t remark)
{
    struct buffer nameless = {0};
    buffer_function(&nameless, "", function->address);
    buffer_u8(&nameless, 0);
    json_begin_array(&page->json, NULL);
    page_name(page, *function->name ? function->name : (const char *)nameless.data);
    const uint64_t figures[] = {function->instructions, function->calls, function->size,
                                function->hot_size, function->cold_size};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_unsigned(&page->json, NULL, figures[i]);
    json_signed(&page->json, NULL, remark);
    json_bool(&page->json, NULL, function->is_unmeasured);
    json_end_array(&page->json);
    buffer_free(&nameless);
}

static void write_functions(struct page *page, const struct optimize_report *report)
{
    struct json *json = &page->json;
    remark_vector remarks = {0};
    size_t end = page->text.size + page->part_budget * 3 / 4, omitted = 0;
    json_begin_array(json, "functions");
    for (size_t i = 0; i < report->functions.count; i++) {
        int64_t remark = count_remark(&remarks, &report->functions.items[i]);
        if (page->text.size < end)
            write_function(page, &report->functions.items[i], remark);
        else
            omitted++;
    }
    json_end_array(json);
    json_unsigned(json, "omitted", omitted);

    json_begin_array(json, "remarks");
    for (size_t i = 0; i < remarks.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "text", remarks.items[i].text);
        json_bool(json, "left_alone", remarks.items[i].is_left_alone);
        json_unsigned(json, "functions", remarks.items[i].functions);
        json_unsigned(json, "instructions", remarks.items[i].instructions);
        json_end_object(json);
    }
    json_end_array(json);
    VECTOR_FREE(&remarks);
}

bool check_tuning_page(const char *path, const char *binary, const char *output, struct error *err)
{
    if (!path)
        return true;
    if (is_same_file(path, binary) || is_same_file(path, output) || strcmp(path, "-") == 0)
        return FAIL(err, path, "give --report a file of its own",
                    "the page would take the place of a binary or of the result");
    return output_check(path, err);
}

/* `check` and `times` may be NULL. */
static void add_binary(struct page *page, const char *binary, const char *output,
                       const struct optimize_report *report, const char *check,
                       const struct series *times)
{
    struct json *json = &page->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "tuning");
    json_string(json, "title", binary);
    json_string(json, "output", output);
    json_string(json, "check", check);
    json_unsigned(json, "instructions", report->profiled_instructions);
    optimize_totals_json(report, json);
    if (times && times->pairs > 0)
        write_speed(json, times);
    write_code_map(json, report);
    write_functions(page, report);
    json_end_object(json);
}

void page_add_bundle(struct page *page, const struct bundle *bundle, const char *check)
{
    struct json *json = &page->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "bundle");
    json_string(json, "title", bundle->folder);
    json_string(json, "check", check);
    bundle_summary_json(bundle, json);
    json_end_object(json);
}

static bool finish_page(struct page *page, const char *path, struct error *err)
{
    bool ok = page_write(page, path, err);
    page_free(page);
    return ok;
}

bool write_optimization_page(const char *path, const char *binary, const char *output,
                             const struct optimize_report *report, struct error *err)
{
    if (!path)
        return true;
    struct page page;
    page_begin(&page);
    add_binary(&page, binary, output, report, NULL, NULL);
    return finish_page(&page, path, err);
}

bool write_tuning_page(const char *path, const struct tuning_request *request,
                       const struct tuning_result *result, struct error *err)
{
    if (!path)
        return true;
    const struct bundle *bundle = &result->bundle;
    const char *check = check_text(result->output);
    struct page page;
    page_begin(&page);
    page_share_room(&page, bundle->files.count);
    if (!request->writes_bundle) {
        add_binary(&page, request->binaries.items[0], request->output, result->optimizations.items,
                   check, &result->cpu);
        return finish_page(&page, path, err);
    }
    page_add_bundle(&page, bundle, check);
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct bundle_file *entry = &bundle->files.items[i];
        add_binary(&page, basename(tuned_file_path(&entry->file)), entry->tuned_path,
                   &result->optimizations.items[i], NULL, NULL);
    }
    return finish_page(&page, path, err);
}
