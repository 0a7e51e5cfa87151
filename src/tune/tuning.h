/* The steps of hone tune: instrument, train, optimize, check, measure. */
#pragma once
#include "process/comparison.h"
#include "tune/rewrite_file.h"

struct tuning_request {
    const char *binary, *output;
    char **command;
    const char *placeholder;
    uint64_t pairs; /* of measured runs */
    bool ignores_output, shows_errors;
    bool samples; /* trains under perf, on the original */
    struct rewrite_settings settings;
    const struct listener *listener;
};

enum output_check { OUTPUT_SAME, OUTPUT_EMPTY, OUTPUT_VARIES, OUTPUT_IGNORED };

/* Seconds, one value for each pair of runs. */
struct timings {
    double *original, *tuned;
};

struct tuning_result {
    struct optimize_report optimization;
    enum output_check output;
    struct steady_lines steady; /* if the output varies */
    struct timings cpu, wall;
    unsigned runs; /* of the command, all told */
};

/* Writes the output only if every step succeeds. Free the result either way. */
bool tune(const struct tuning_request *request, struct tuning_result *result, struct error *err);
void tuning_result_free(struct tuning_result *result);
