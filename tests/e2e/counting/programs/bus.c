/* Takes the steps that its arguments name. Each prints what the program can see of SIGBUS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned work(unsigned n);

static sigjmp_buf point;
static char *volatile page;

static void on_simple(int number)
{
    printf("simple handler: %d\n", number);
    siglongjmp(point, 1);
}

static void on_detailed(int number, siginfo_t *information, void *context)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("detailed handler: code %d, own page %d, SIGUSR1 blocked %d\n", information->si_code,
           information->si_addr == page, sigismember(&blocked, SIGUSR1));
    siglongjmp(point, 1);
}

static void look(void)
{
    struct sigaction action;
    sigaction(SIGBUS, NULL, &action);
    printf("default %d, ignored %d, simple %d, detailed %d, flags %x\n", action.sa_handler == SIG_DFL,
           action.sa_handler == SIG_IGN, action.sa_handler == on_simple,
           action.sa_sigaction == on_detailed, action.sa_flags);
}

static void cut_profiles(off_t size)
{
    glob_t found;
    if (glob("profile/*/*", 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (truncate(found.gl_pathv[i], size))
                abort();
}

static void *work_in_thread(void *barrier)
{
    pthread_barrier_wait(barrier); /* a thread starts with all signals blocked */
    pthread_barrier_wait(barrier);
    work(10000);
    return NULL;
}

static void *libraries[2];

static void take_step(const char *step)
{
#define IS(name) (strcmp(step, name) == 0)
    if (IS("look"))
        look();
    if (IS("simple"))
        printf("was default: %d\n", signal(SIGBUS, on_simple) == SIG_DFL);
    if (IS("detailed")) {
        struct sigaction action = {.sa_sigaction = on_detailed, .sa_flags = SA_SIGINFO};
        sigaddset(&action.sa_mask, SIGUSR1);
        sigaction(SIGBUS, &action, NULL);
    }
    if (IS("ignore"))
        signal(SIGBUS, SIG_IGN);
    if (IS("default"))
        signal(SIGBUS, SIG_DFL);
    if (IS("vfork") && vfork() == 0) {
        signal(SIGBUS, SIG_DFL);
        _exit(0);
    }
    if (IS("fork") && fork() > 0) {
        int status;
        wait(&status);
        exit(status != 0);
    }
    if (IS("cut") || IS("shorten"))
        cut_profiles(IS("cut") ? 0 : 65536 + 4096);
    if (IS("threads")) {
        pthread_t threads[4];
        pthread_barrier_t barrier;
        pthread_barrier_init(&barrier, NULL, 5);
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, work_in_thread, &barrier);
        pthread_barrier_wait(&barrier);
        cut_profiles(0);
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    if (IS("fault") && sigsetjmp(point, 1) == 0) {
        page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0);
        *page = 1;
    }
    if (IS("raise") && sigsetjmp(point, 1) == 0)
        raise(SIGBUS);
#ifndef STATIC
    if (IS("open0") || IS("open1"))
        libraries[step[4] - '0'] = dlopen(IS("open0") ? "./lib0.so" : "./lib1.so", RTLD_NOW);
    if (IS("close0") || IS("close1"))
        dlclose(libraries[step[5] - '0']);
    if (IS("call0") || IS("call1"))
        ((unsigned (*)(unsigned))dlsym(libraries[step[4] - '0'], "work"))(10);
#endif
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 1; i < argc; i++) {
        take_step(argv[i]);
        work(10);
        puts(argv[i]);
    }
}
