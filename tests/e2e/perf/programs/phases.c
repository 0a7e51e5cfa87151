/* Spins in a thread, in a child, in two libraries that take turns at one address, and after an
 * exec. With -DSPIN=name it is such a library. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPINNER(name, milliseconds)                                         \
    __attribute__((noipa)) void *name(void *unused)                         \
    {                                                                       \
        for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) \
            for (volatile int i = 0; i < 300000; i++) {                     \
            }                                                               \
        return unused;                                                      \
    }

#ifdef SPIN
SPINNER(SPIN, 20)
#else
SPINNER(in_thread, 20)
SPINNER(in_child, 20)
SPINNER(after_exec, 60)

static void in_library(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    ((void *(*)(void *))dlsym(library, name))(NULL);
    dlclose(library);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return after_exec(NULL) != NULL;
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    in_library("./first.so", "in_first");
    if (fork() == 0)
        _exit(in_child(NULL) != NULL);
    in_library("./second.so", "in_second");
    wait(NULL);
    return execl(argv[0], argv[0], "again", NULL);
}
#endif
