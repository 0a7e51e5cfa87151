/* What paired timings say about the ratio of two programs' times. */
#pragma once
#include <stddef.h>

/* A 95% confidence interval. From one pair it runs from 0 to infinity. */
struct ratio_estimate {
    double ratio, low, high;
};

/* Estimates after[i] / before[i], for `count` > 0 pairs of positive times. The highest and the
 * lowest fifth of the ratios are set aside, so that a disturbed run does not decide the result. */
struct ratio_estimate estimate_ratio(const double *before, const double *after, size_t count);

double median(const double *values, size_t count);
