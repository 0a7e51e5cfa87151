#include "report/tuning_result.h"

#include "base/text.h"
#include "report/allocator_choice.h"
#include "report/bundle_summary.h"
#include "report/optimize_report.h"

#include <math.h>

enum verdict { VERDICT_NOT_MEASURED, VERDICT_FASTER, VERDICT_SLOWER, VERDICT_UNCLEAR };

static enum verdict verdict_of(const struct tuning_result *result)
{
    if (result->cpu.pairs == 0)
        return VERDICT_NOT_MEASURED;
    struct ratio_estimate estimate = speed_up(deciding_series(result));
    return estimate.low > 1 ? VERDICT_FASTER : estimate.high < 1 ? VERDICT_SLOWER : VERDICT_UNCLEAR;
}

const char *check_text(enum output_check check)
{
    static const char *const TEXTS[] = {
        [OUTPUT_SAME] = "the same exit status and standard output as the original",
        [OUTPUT_EMPTY] =
            "the same exit status as the original; the command prints nothing to compare",
        [OUTPUT_VARIES] =
            "the same exit status only, as the original's own output varies from run to run",
        [OUTPUT_IGNORED] = "the same exit status as the original; the output was not compared",
    };
    return TEXTS[check];
}

static void add_check(struct buffer *out, const struct tuning_request *request,
                      const struct tuning_result *result)
{
    buffer_printf(out, "Check      %s\n", check_text(result->output));
    for (size_t i = 0; i < request->compared_files.count; i++) {
        buffer_text(out, "           the same bytes in ");
        buffer_printable(out, request->compared_files.items[i]);
        buffer_u8(out, '\n');
    }
    const struct steady_lines *steady = &result->steady;
    if (steady->count > 0)
        buffer_printf(
            out, "           %s of the %s line%s that the original repeats came out the same\n",
            grouped(steady->count - steady->missed).text, grouped(steady->count).text,
            plural(steady->count));
}

static void add_times(struct buffer *out, const char *label, const struct series *times)
{
    size_t pairs = times->pairs;
    double original = median(times->original, pairs), tuned = median(times->tuned, pairs);
    const char *unit = original < 0.1 ? "ms" : "s";
    double scale = original < 0.1 ? 1000 : 1;
    buffer_printf(out, "%-10s %.3f %s before, %.3f %s after (medians of %zu run%s each)\n", label,
                  original * scale, unit, tuned * scale, unit, pairs, plural(pairs));
}

static void add_measurement(struct buffer *out, const struct tuning_result *result)
{
    static const char *const openings[] = {
        [VERDICT_FASTER] = "",
        [VERDICT_SLOWER] = "none, the tuned binary is slower: ",
        [VERDICT_UNCLEAR] = "none found, as the difference is within the noise: ",
    };
    add_times(out, "CPU time", &result->cpu);
    add_times(out, "Wall time", &result->wall);
    const struct series *metric = &result->metric;
    if (metric->pairs)
        buffer_printf(out, "Metric     %g before, %g after (medians; %s is better)\n",
                      median(metric->original, metric->pairs), median(metric->tuned, metric->pairs),
                      metric->higher_is_better ? "higher" : "lower");
    struct ratio_estimate estimate = speed_up(deciding_series(result));
    buffer_printf(out, "Speed-up   %s%.3fx in %s ", openings[verdict_of(result)], estimate.ratio,
                  deciding_series_name(result));
    if (isfinite(estimate.high))
        buffer_printf(out, "(95%% interval %.3fx to %.3fx)\n", estimate.low, estimate.high);
    else
        buffer_text(out, "(one pair of runs gives no interval)\n");
}

void tuning_result_text(const struct tuning_request *request, const struct tuning_result *result,
                        struct buffer *out)
{
    if (request->writes_bundle)
        bundle_files_text(&result->bundle, out);
    else
        optimize_report_text(&result->optimizations.items[0], out);
    buffer_u8(out, '\n');
    allocator_choice_text(request, result, out);
    add_check(out, request, result);
    if (result->cpu.pairs > 0)
        add_measurement(out, result);
    buffer_text(out, "Wrote      ");
    buffer_printable(out, request->output);
    buffer_text(out, request->writes_bundle ? ", for `hone run` or `hone install`\n" : "\n");
}

static void json_values(struct json *json, const char *key, const double *values, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_double(json, NULL, values[i]);
    json_end_array(json);
}

static void json_series(struct json *json, const char *key, const struct series *series,
                        bool is_time)
{
    if (series->pairs == 0)
        return;
    struct ratio_estimate estimate = speed_up(series);
    json_begin_object(json, key);
    json_double(json, "speed_up", estimate.ratio);
    json_double(json, "low", estimate.low);
    json_double(json, "high", estimate.high);
    if (!is_time)
        json_string(json, "better", series->higher_is_better ? "higher" : "lower");
    json_values(json, is_time ? "original_seconds" : "original_values", series->original,
                series->pairs);
    json_values(json, is_time ? "tuned_seconds" : "tuned_values", series->tuned, series->pairs);
    json_end_object(json);
}

static void json_optimization(struct json *json, const struct optimize_report *report)
{
    json_begin_object(json, "optimization");
    optimize_report_json(report, json);
    json_end_object(json);
}

static void json_files(struct json *json, const struct tuning_result *result)
{
    json_begin_array(json, "files");
    for (size_t i = 0; i < result->bundle.files.count; i++) {
        json_begin_object(json, NULL);
        bundle_file_json(&result->bundle.files.items[i], json);
        json_optimization(json, &result->optimizations.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

void tuning_result_json(const struct tuning_request *request, const struct tuning_result *result,
                        struct buffer *out)
{
    static const char *const checks[] = {[OUTPUT_SAME] = "same",
                                         [OUTPUT_EMPTY] = "empty",
                                         [OUTPUT_VARIES] = "varies",
                                         [OUTPUT_IGNORED] = "ignored"};
    static const char *const verdicts[] = {[VERDICT_NOT_MEASURED] = "not measured",
                                           [VERDICT_FASTER] = "faster",
                                           [VERDICT_SLOWER] = "slower",
                                           [VERDICT_UNCLEAR] = "unclear"};
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    if (!request->writes_bundle)
        json_string(&json, "binary", request->binaries.items[0]);
    json_string(&json, "output", request->output);
    json_unsigned(&json, "command_runs", result->runs);
    json_string(&json, "standard_output", checks[result->output]);
    json_string(&json, "verdict", verdicts[verdict_of(result)]);
    json_series(&json, "cpu_time", &result->cpu, true);
    json_series(&json, "wall_time", &result->wall, true);
    json_series(&json, "metric", &result->metric, false);
    allocator_choice_json(request, result, &json);
    if (request->writes_bundle) {
        json_files(&json, result);
    } else {
        json_double(&json, "time_percent", result->bundle.files.items[0].time_percent);
        json_optimization(&json, &result->optimizations.items[0]);
    }
    bundle_left_out_json(&result->bundle, &json);
    json_end_object(&json);
}
