/* The trimmed mean of the logarithms, with Tukey and McLaughlin's interval. */
#include "tune/paired.h"

#include "base/memory.h"

#include <math.h>

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The 97.5th percentile of Student's t. */
static double t_quantile(size_t freedom)
{
    static const double exact[] = {INFINITY, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
    if (freedom < COUNT_OF(exact))
        return exact[freedom];
    double n = (double)freedom;
    return 1.96 + 2.372 / n + 2.823 / (n * n) + 2.556 / (n * n * n);
}

struct ratio_estimate estimate_ratio(const double *before, const double *after, size_t count)
{
    if (count == 1)
        return (struct ratio_estimate){after[0] / before[0], 0, INFINITY};
    double *logs = ALLOCATE(double, count);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(after[i] / before[i]);
    qsort(logs, count, sizeof *logs, compare_doubles);

    size_t trimmed = count / 5, kept = count - 2 * trimmed;
    double lowest = logs[trimmed], highest = logs[count - 1 - trimmed], sum = 0;
    for (size_t i = trimmed; i < count - trimmed; i++)
        sum += logs[i];
    double clamped_mean = (sum + (double)trimmed * (lowest + highest)) / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(fmin(fmax(logs[i], lowest), highest) - clamped_mean, 2);
    free(logs);

    double centre = sum / (double)kept;
    double margin = t_quantile(kept - 1) * sqrt(squares / (double)(kept * (kept - 1)));
    return (struct ratio_estimate){exp(centre), exp(centre - margin), exp(centre + margin)};
}

double median(const double *values, size_t count)
{
    double *sorted = ALLOCATE(double, count);
    memcpy(sorted, values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    double middle = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    free(sorted);
    return middle;
}
