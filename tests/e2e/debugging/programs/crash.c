/* Crashes three calls deep, in functions that training has made hot. The argument says how. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static void print_backtrace(int signal)
{
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), STDOUT_FILENO);
    _exit(signal);
}

KEPT int load(const int *from)
{
    return *from + 1; /* LOAD */
}

static KEPT int parse(const int *from, int round)
{
    int value = load(from) * round; /* PARSE */
    return value % 7 ? value : getpid();
}

KEPT int serve(const int *volatile *table, int rounds)
{
    int sum = 0;
    for (int round = 0; round < rounds; round++)
        sum += parse(table[round == 4000], round); /* SERVE */
    return sum;
}

int main(int argc, char **argv)
{
    int *number = calloc(1, sizeof *number);
    const int *volatile table[] = {number, argc > 1 ? NULL : number};
    if (argc > 1 && strcmp(argv[1], "handler") == 0)
        signal(SIGSEGV, print_backtrace);
    int sum = serve(table, 5000); /* MAIN */
    free(number);
    return sum == 0;
}
