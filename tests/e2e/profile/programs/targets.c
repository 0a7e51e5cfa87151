/* 1,024 indirect calls. "FIRST COUNT" gives each that many targets, from the first. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMES_4(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define TIMES_16(X, n) TIMES_4(X, n##0) TIMES_4(X, n##1) TIMES_4(X, n##2) TIMES_4(X, n##3)
#define TIMES_64(X, n) TIMES_16(X, n##0) TIMES_16(X, n##1) TIMES_16(X, n##2) TIMES_16(X, n##3)
#define TIMES_256(X, n) TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3)

#define DEFINE(n) int target##n(void) { return n; }
#define LIST(n) target##n,
#define CALL(n) targets[index]();
TIMES_64(DEFINE, 1)
int (*volatile targets[])(void) = {TIMES_64(LIST, 1)};

#define DEFINE_CALLS(n) void calls##n(int index) { TIMES_256(CALL, 1) }
DEFINE_CALLS(10) DEFINE_CALLS(11) DEFINE_CALLS(12) DEFINE_CALLS(13)
void (*const groups[])(int) = {calls10, calls11, calls12, calls13};
static int first, count;

static void *call_group(void *group)
{
    for (int i = first; i < first + count; i++)
        groups[(long)group](i);
    return NULL;
}

int main(int argc, char **argv)
{
    first = atoi(argv[1]);
    count = atoi(argv[2]);
    const char *how = argc > 3 ? argv[3] : "";
    pthread_t threads[4];
    for (long i = 0; i < 4; i++)
        strcmp(how, "threads") ? (void)call_group((void *)i)
                               : (void)pthread_create(&threads[i], NULL, call_group, (void *)i);
    for (int i = 0; i < 4 && !strcmp(how, "threads"); i++)
        pthread_join(threads[i], NULL);
    if (!strcmp(how, "fork") && fork() == 0)
        for (long i = 0; i < 4; i++)
            call_group((void *)i);
    wait(NULL);
    return !strcmp(how, "kill") && raise(SIGKILL);
}
