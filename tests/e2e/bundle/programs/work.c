/* A command whose time is spread over a program, a library, a plug-in and a child process. Each
 * part is this file, built with its own PART. Arguments are pairs: a part, and milliseconds of CPU
 * time. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef RELEASE
#define RELEASE 1
#endif

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

static inline __attribute__((always_inline)) unsigned long collatz(unsigned long limit)
{
    unsigned long steps = 0;
    for (unsigned long i = 1; i < limit; i++)
        for (volatile unsigned long n = i; n != 1; steps++)
            n = n & 1 ? 3 * n + 1 : n / 2;
    return steps;
}

/* Reading the CPU time is a system call, in which a loaded machine tends to preempt the thread and
 * hide it from a sampler. So the inner loop reads the wall clock, which needs none. */
#define BURNER(name)                                                                    \
    __attribute__((noinline)) unsigned long name(int duration)                          \
    {                                                                                   \
        unsigned long steps;                                                            \
        double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + duration, left = duration; \
        do {                                                                            \
            double pause = milliseconds(CLOCK_MONOTONIC) + left;                        \
            do                                                                          \
                steps = collatz(1500 + RELEASE);                                        \
            while (milliseconds(CLOCK_MONOTONIC) < pause);                              \
        } while ((left = end - milliseconds(CLOCK_THREAD_CPUTIME_ID)) > 0);             \
        return steps;                                                                   \
    }

BURNER(PART)

#ifdef MAIN
BURNER(warming)
unsigned long library(int duration);

static unsigned long generated(int duration)
{
#ifdef __x86_64__
    static const unsigned char countdown[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
#else
    static const unsigned countdown[] = {0x71000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    memcpy(code, countdown, sizeof countdown);
    __builtin___clear_cache(code, code + sizeof countdown);
    for (double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + duration;
         milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        ((void (*)(int))code)(20000000);
    return 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *part = argv[i];
        int duration = atoi(argv[i + 1]), status = 0;
        unsigned long (*burn)(int) = !strcmp(part, "self")      ? PART
                                     : !strcmp(part, "warming") ? warming
                                     : !strcmp(part, "library") ? library
                                     : !strcmp(part, "jit")     ? generated
                                                                : NULL;
        if (!strcmp(part, "plugin"))
            burn = dlsym(dlopen("plugin.so", RTLD_NOW), "plugin");
        if (burn)
            printf("%s %lu\n", part, burn(duration));
        fflush(stdout);
        if (!burn && fork() == 0)
            _exit(execl(part, part, "self", argv[i + 1], NULL));
        if (!burn && (wait(&status) < 0 || status))
            return 1;
    }
    return 0;
}
#endif
