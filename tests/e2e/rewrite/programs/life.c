/* Calls before() 1,000 times, does what its argument says, and calls after() 300 times in each
 * process that goes on. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned sink;
static jmp_buf point;

__attribute__((noipa)) void before(void) { sink++; }
__attribute__((noipa)) void after(void) { sink--; }
__attribute__((noipa)) void jump_back(void) { longjmp(point, 1); }

static void repeat(void (*function)(void), int count)
{
    for (int i = 0; i < count; i++)
        function();
}

static void *run_thread(void *unused)
{
    repeat(after, 250000);
    return unused;
}

/* All that a program could notice of a profiler. */
static void look_around(void)
{
    DIR *listing = opendir("/proc/self/fd");
    int descriptors = 0, handlers = 0;
    while (readdir(listing))
        descriptors++;
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        handlers += sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
    }
    printf("%d descriptors, %d handlers, children: %d\n", descriptors, handlers, wait(NULL) >= 0);
}

int main(int argc, char **argv)
{
    printf("errno %d\n", errno);
    fflush(stdout);
    const char *what = argv[1];
#define IS(name) (strcmp(what, name) == 0)
    repeat(before, 1000);
    if (IS("kill"))
        raise(SIGKILL);
    if (IS("abort"))
        abort();
    if (IS("crash"))
        *(volatile int *)(size_t)(argc - 2) = 0;
    if (IS("_exit"))
        _exit(0);
    if (IS("exec"))
        execvp(argv[2], argv + 2);
    if (IS("fork") && fork() > 0)
        wait(NULL);
    if (IS("clone") && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) > 0)
        wait(NULL);
    if (IS("vfork") && vfork() == 0)
        _exit(0);
    if (IS("longjmp"))
        for (volatile int i = 0; i < 50; i++)
            if (setjmp(point) == 0)
                jump_back();
    if (IS("look"))
        look_around();
    if (IS("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, run_thread, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    if (IS("crowd")) {
        /* Says that it is alive, and waits until all the others are. */
        close(3);
        getchar();
        repeat(after, 200000);
    }
    repeat(after, 300);
}
