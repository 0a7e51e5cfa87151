#include "process/perf_record.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOWEST_RATE = 100 };

/* In order of preference. A branch record holds up to 32 branches, so fewer samples are needed. */
static const struct sampler {
    const char *title, *event, *filter;
    double wanted_samples, highest_rate;
} SAMPLERS[] = {
    {"branch records", "--event=cycles:u", "--branch-filter=any,u", 2e5, 2e4},
    {"samples", "--event=cycles:u", NULL, 2e6, 5e4},
    {"samples", "--event=cpu-clock:u", NULL, 2e6, 5e4},
};

const char *sampler_title(const struct sampler *sampler)
{
    return sampler->title;
}

string_vector sampling_command(const struct sampler *sampler, double cpu_seconds, const char *path,
                               char *const *command)
{
    const char *const words[] = {
        "perf",           "record",       "--quiet",      "--no-buildid-cache",
        "--no-bpf-event", sampler->event, sampler->filter};
    string_vector whole = {0};
    for (size_t i = 0; i < COUNT_OF(words) && words[i]; i++)
        VECTOR_PUSH(&whole, copy_string(words[i]));
    double rate = fmin(sampler->wanted_samples / fmax(cpu_seconds, 1), sampler->highest_rate);
    VECTOR_PUSH(&whole, format_string("--freq=%.0f", fmax(rate, LOWEST_RATE)));
    VECTOR_PUSH(&whole, format_string("--output=%s", path));
    VECTOR_PUSH(&whole, copy_string("--"));
    for (; *command; command++)
        VECTOR_PUSH(&whole, copy_string(*command));
    VECTOR_PUSH(&whole, NULL);
    return whole;
}

/* Sets errno if perf did not start, and clears it otherwise. */
static bool works(const struct sampler *sampler)
{
    string_vector command =
        sampling_command(sampler, 1, "/dev/null", (char *[]){(char[]){"true"}, NULL});
    posix_spawn_file_actions_t silence;
    posix_spawn_file_actions_init(&silence);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&silence, fd, "/dev/null", O_RDWR, 0);
    pid_t child;
    int status = 1;
    int failure = posix_spawnp(&child, command.items[0], &silence, NULL, command.items, environ);
    if (!failure)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&silence);
    string_vector_free(&command);
    errno = failure;
    return status == 0;
}

const struct sampler *find_sampler(struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(SAMPLERS); i++)
        if (works(&SAMPLERS[i]))
            return &SAMPLERS[i];
    if (errno)
        error_set(err, "perf", "install it (on Debian, linux-perf), or leave out --sample",
                  "cannot run it: %s", strerror(errno));
    else
        error_set(err, "perf",
                  "`perf record true` says why; sysctl kernel.perf_event_paranoid must be 2 or "
                  "less; or leave out --sample",
                  "it cannot record on this system");
    return NULL;
}
