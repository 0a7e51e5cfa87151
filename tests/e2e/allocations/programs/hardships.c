/* Allocates under conditions that make it hard to record. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
enum { NOBODY = 65534, MANY = 5000 };
void *volatile sink;

/* Enough live blocks that the file has to grow. */
SITE int worker(int count)
{
    for (int i = 0; i < count; i++)
        if (!(sink = malloc(40)))
            return 1;
    return 0;
}

static void *volatile from_handler;
static volatile int handled;

SITE void in_handler(int number)
{
    free(from_handler);
    free(malloc(3));
    from_handler = malloc(7);
    handled++;
}

static int storm(void)
{
    signal(SIGALRM, in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    while (handled < 2000)
        free(sink = malloc(16));
    signal(SIGALRM, SIG_IGN);
    free(from_handler);
    return fprintf(stderr, "handled %d\n", handled) < 0;
}

static int change(const char *how, char *program)
{
    if (strcmp(how, "setuid") == 0)
        return setuid(NOBODY);
    if (strcmp(how, "seteuid") == 0)
        return seteuid(NOBODY);
    if (strcmp(how, "chroot") == 0)
        return chroot("empty");
    if (strcmp(how, "raw") == 0)
        return (int)syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
    if (strcmp(how, "exec") == 0)
        return setresuid(NOBODY, NOBODY, NOBODY) || execl(program, program, "work", "5000", NULL);
    if (strcmp(how, "close") == 0)
        return setuid(NOBODY) || close_range(3, ~0U, 0);
    /* A call that takes nothing away leaves no descriptor open. */
    return setuid(getuid()) || dup(1000) >= 0;
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "work") == 0)
        return worker(atoi(argv[2]));
    if (strcmp(argv[1], "storm") == 0)
        return storm();
    int status;
    if (fork() == 0) {
        if (change(argv[1], argv[0]) || worker(MANY / 2))
            exit(1);
        /* Its own child inherits the change. */
        if (strcmp(argv[1], "close") == 0 || fork() == 0)
            exit(worker(MANY / 2));
        wait(&status);
        exit(status != 0);
    }
    wait(&status);
    return status != 0;
}
