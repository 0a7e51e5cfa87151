#include "tune/metric.h"

#include <ctype.h>
#include <math.h>

static bool mentions(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

static bool names_a_time(const char *pattern)
{
    static const char *const TIMES[] = {"latency", "time", "elapsed", "duration", "took",
                                        "seconds", "msec", " ms",     NULL};
    static const char *const RATES[] = {"per sec", "/s", "tps", "qps", "throughput", NULL};
    return mentions(pattern, TIMES) && !mentions(pattern, RATES);
}

bool metric_compile(struct output_metric *metric, const char *pattern,
                    enum better_direction direction, struct error *err)
{
    metric->pattern = pattern;
    metric->higher_is_better =
        direction == BETTER_BY_NAME ? !names_a_time(pattern) : direction == BETTER_HIGHER;
    int code = regcomp(&metric->expression, pattern, REG_EXTENDED);
    char why[128];
    if (code)
        regerror(code, &metric->expression, why, sizeof why);
    return !code ||
           FAIL(err, NULL, NULL, "--metric '%s' is not a POSIX extended regular expression: %s",
                pattern, why);
}

void metric_free(struct output_metric *metric)
{
    regfree(&metric->expression);
}

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

/* Digits within a word, as in p99, start no number. */
static bool starts_number(const char *text, size_t at)
{
    bool follows_word =
        at > 0 && (isalnum((unsigned char)text[at - 1]) || strchr("._", text[at - 1]));
    bool follows_group = at > 1 && text[at - 1] == ',' && is_digit(text[at - 2]);
    return (is_digit(text[at]) || (text[at] == '.' && is_digit(text[at + 1]))) && !follows_word &&
           !follows_group;
}

/* Commas may group thousands. */
static double read_number(const char *text)
{
    char digits[64];
    size_t length = 0;
    for (; *text && length + 1 < sizeof digits; text++)
        if (*text != ',' || strspn(text + 1, "0123456789") != 3)
            digits[length++] = *text;
    digits[length] = '\0';
    return strtod(digits, NULL);
}

static double first_number(const char *text, size_t from)
{
    for (size_t at = from; text[at]; at++)
        if (starts_number(text, at))
            return read_number(text + at);
    return NAN;
}

static double figure_of_line(const struct output_metric *metric, char *line)
{
    regmatch_t matches[2];
    if (regexec(&metric->expression, line, COUNT_OF(matches), matches, 0) != 0)
        return NAN;
    if (matches[1].rm_so >= 0) {
        line[matches[1].rm_eo] = '\0';
        return first_number(line + matches[1].rm_so, 0);
    }
    double figure = first_number(line, (size_t)matches[0].rm_so);
    for (size_t at = (size_t)matches[0].rm_so; isnan(figure) && at-- > 0;)
        if (starts_number(line, at))
            figure = read_number(line + at);
    return figure;
}

/* A carriage return ends a line too, because a progress display uses it to overwrite one. */
double metric_read(const struct output_metric *metric, const struct file *output,
                   struct buffer *rest)
{
    double last = NAN;
    struct buffer line = {0};
    for (size_t start = 0, end = 0; start < output->size; start = ++end) {
        while (end < output->size && output->data[end] != '\n' && output->data[end] != '\r')
            end++;
        line.size = 0;
        buffer_bytes(&line, output->data + start, end - start);
        buffer_u8(&line, 0);
        double figure = figure_of_line(metric, (char *)line.data);
        if (isnan(figure))
            buffer_bytes(rest, output->data + start, MINIMUM(end + 1, output->size) - start);
        else
            last = figure;
    }
    buffer_free(&line);
    return last;
}
