/* `hone tune`: find the files, instrument, train, optimize, check and measure. */
#pragma once
#include "process/comparison.h"
#include "sets/bundle.h"
#include "tune/allocator_choice.h"
#include "tune/metric.h"
#include "tune/paired.h"
#include "tune/rewrite_file.h"

struct tuning_request {
    const_string_vector binaries; /* if there are none, the command's CPU time decides */
    const char *output;
    bool writes_bundle;        /* otherwise there is one binary, and `output` is a file */
    const char *saved_profile; /* gets the profile of the one binary; may be NULL */
    char **command;
    string_vector stored_options; /* for the bundle's `options` */
    const char *placeholder;      /* applies only if there is one binary */
    double least_percent;         /* of the CPU time, for a file to be chosen */
    bool in_place; /* replaces the files for each run, instead of using a namespace */
    bool samples;  /* trains under perf, on the originals */

    /* The counts until then are dropped. 0 and NULL mean no warm-up. */
    double warm_up_seconds;
    const char *warm_up_text;

    double timeout; /* for each run, in seconds; 0 for none */
    bool ignores_output, shows_errors;
    const_string_vector compared_files; /* that the command writes */
    uint64_t pairs;                     /* of measured runs */
    const struct output_metric *metric; /* may be NULL */
    double least_speed_up;              /* 0 for any */

    bool tries_allocators;
    double most_memory_percent; /* by which one may raise the peak; may be INFINITY */
    const char *libraries;      /* hone's library folder */

    struct rewrite_settings settings;
    const struct listener *listener;
};

enum output_check { OUTPUT_SAME, OUTPUT_EMPTY, OUTPUT_VARIES, OUTPUT_IGNORED };

/* One value for each pair of runs. */
struct series {
    double *original, *tuned;
    size_t pairs;
    bool higher_is_better;
};

struct tuning_result {
    /* The tuned files and what was left out, even if the output is one file. */
    struct bundle bundle;
    VECTOR(struct optimize_report) optimizations; /* in the order of bundle.files */
    enum output_check output;
    struct steady_lines steady;      /* if the output varies */
    struct series cpu, wall, metric; /* the times are in seconds; without a metric it is empty */
    struct allocator_choice allocator;
    unsigned runs; /* of the command, all told */
};

/* Writes the output only if every step succeeds. Free the result either way. It may fork; see
 * adopt_orphans. */
bool tune(const struct tuning_request *request, struct tuning_result *result, struct error *err);
void tuning_result_free(struct tuning_result *result);

/* Above 1 if the tuned files did better. The series must not be empty. */
struct ratio_estimate speed_up(const struct series *series);

/* The metric if there is one, and otherwise the CPU time. */
const struct series *deciding_series(const struct tuning_result *result);
const char *deciding_series_name(const struct tuning_result *result);
