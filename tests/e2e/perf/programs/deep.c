/* Spends its time under frames that only call frame information can unwind: optimized code without
 * frame pointers, a variable-size frame, a realigned stack, the C library, the vDSO, a signal
 * handler and a thread. With an argument, it recurses deeper than perf copies. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) static
static volatile unsigned long sink;

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
#define FOR_MILLISECONDS(n) for (long end = cpu_milliseconds() + (n); cpu_milliseconds() < end;)

FRAME void spin(void)
{
    FOR_MILLISECONDS(30)
        for (int i = 0; i < 100000; i++)
            sink += i;
}

FRAME int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

FRAME void sort(int count)
{
    int numbers[count];
    FOR_MILLISECONDS(60) {
        for (int i = 0; i < count; i++)
            numbers[i] = rand();
        qsort(numbers, count, sizeof *numbers, compare);
    }
}

FRAME void realigned(int size)
{
    _Alignas(128) volatile char aligned[128], variable[size];
    aligned[0] = variable[0] = 1;
    spin();
    sink += aligned[0];
}

FRAME void read_clock(void)
{
    struct timespec now;
    FOR_MILLISECONDS(30)
        for (int i = 0; i < 1000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void call_kernel(void)
{
    FOR_MILLISECONDS(30)
        for (int i = 0; i < 1000; i++)
            getppid();
}

FRAME void handler(int number) { spin(); sink += number; }

FRAME void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "sorter");
    sort(300);
    return unused;
}

FRAME void recurse(int depth)
{
    volatile char room[1000];
    room[0] = 1;
    depth ? recurse(depth - 1) : spin();
    sink += room[0];
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        recurse(atoi(argv[1]));
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    realigned(100);
    read_clock();
    call_kernel();
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    recurse(3);
    return 0;
}
