/* Allocations whose figures are known. The argument says how to end, or what more to do. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
static volatile size_t huge = SIZE_MAX;
static volatile int hundred = 100;

SITE void temporary(void)
{
    for (int i = 0; i < hundred; i++)
        free(malloc(24));
}

SITE void *leaked(void) { return calloc(10, 100); }

SITE void piled(void)
{
    void *blocks[100];
    for (int i = 0; i < hundred; i++)
        blocks[i] = malloc(i + 1);
    free(malloc(0));
    for (int i = 0; i < hundred; i++)
        free(blocks[i]);
}

SITE void grown(void)
{
    char *block = NULL;
    for (int size = 1; size <= hundred; size++) {
        block = realloc(block, size * 100);
        block[size * 100 - 1] = size;
        assert(block[99] == 1 && malloc_usable_size(block) >= size * 100);
    }
    assert(!realloc(block, huge));
#ifndef JEMALLOC /* whose realloc leaves errno alone */
    assert(errno == ENOMEM);
#endif
    assert(!realloc(block, 0));
}

SITE void aligned(void)
{
    void *blocks[5] = {memalign(256, 1), aligned_alloc(256, 256), valloc(10), reallocarray(NULL, 3, 5)};
    assert(posix_memalign(&blocks[4], 3, 1) == EINVAL && posix_memalign(&blocks[4], 256, 18) == 0);
    for (int i = 0; i < 5; i++) {
        assert(i == 3 || (uintptr_t)blocks[i] % 256 == 0);
        free(blocks[i]);
    }
    assert(!malloc(huge) && !calloc(huge / 2, 4) && !reallocarray(NULL, huge / 2, 4));
}

SITE void *slept(void) { return malloc(1); }

/* Frames of the kinds that need more than a constant to unwind. */
SITE void innermost(void) { free(malloc(1)); }
SITE void variable(int size)
{
    volatile char bytes[size];
    bytes[0] = 1;
    innermost();
}
SITE void realigned(int size)
{
    _Alignas(64) volatile char fixed[64], bytes[size];
    fixed[0] = bytes[0] = 1;
    variable(size);
}
SITE void large(void)
{
    volatile char bytes[300000];
    bytes[0] = 1;
    realigned(hundred);
}

SITE void in_child(void) { assert(malloc(77)); }
SITE void in_coroutine(void) { free(malloc(5)); }
SITE void in_handler(int number) { free(malloc(6)); }

static void *volatile mailbox[64];
SITE void *in_thread(void *unused)
{
    for (int i = 0; i < 20000; i++)
        free(__atomic_exchange_n(&mailbox[i % 64], malloc(40), __ATOMIC_SEQ_CST));
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&ids[i], NULL, in_thread, NULL);
    for (int i = 0; i < 10; i++) {
        if (fork() == 0)
            in_child(), _exit(0);
        wait(NULL);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
}

static void odd_stacks(void)
{
    static char stack[65536];
    ucontext_t coroutine, back;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &back;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&back, &coroutine);
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
}

int main(int argc, char **argv)
{
    assert(errno == 0 && !dlerror() && dup(0) < 10);
    temporary();
    void *inherited = leaked();
    piled();
    grown();
    aligned();
    large();
    odd_stacks();
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "kill") == 0)
        kill(getpid(), SIGKILL);
    if (strcmp(word, "kill-parent") == 0)
        kill(getppid(), SIGKILL), kill(getpid(), SIGKILL);
    if (strcmp(word, "exec") == 0)
        execl(argv[0], argv[0], NULL);
    if (strcmp(word, "threads") == 0)
        threads();
    if (strcmp(word, "sleep") == 0) {
        void *block = slept();
        usleep(50000);
        free(block);
    }
    if (strstr(word, "fork") && (word[0] == 'f' ? fork() : _Fork()) == 0) {
        free(inherited);
        temporary();
        in_child();
        kill(getpid(), SIGKILL);
    }
    for (int i = 2; strcmp(word, "libraries") == 0 && i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        ((void (*)(void))dlsym(library, "entry"))();
        dlclose(library);
    }
    wait(NULL);
    return 3;
}
