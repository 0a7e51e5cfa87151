#pragma once
#include <time.h>

/* Returns 0 if the clock cannot be read. */
static inline double clock_seconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double monotonic_seconds(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}
